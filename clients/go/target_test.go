package leveret

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAURLNamesTheServerTheUserAndTheVirtualHost(t *testing.T) {
	for url, want := range map[string]target{
		"http://[::1]:7":                      {hostPort: "[::1]:7", vhost: "/"},
		"http://localhost/%2F":                {hostPort: "localhost:80", vhost: "/"},
		"http://localhost:7//shop":            {hostPort: "localhost:7", vhost: "/shop"},
		"\uFEFF http://localhost:7/a%20b\r\n": {hostPort: "localhost:7", vhost: "a b"},
		"HTTPS://me%40work:a%2Fb:c@d@localhost/caf%C3%A9": {
			hostPort: "localhost:443", user: "me@work", password: "a/b:c@d", vhost: "café", isTLS: true,
		},
	} {
		if got, err := parseURL(url); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", url, got, err)
		}
	}
}

func TestABadURLIsRefusedWithItsCauseAndWithoutItsPassword(t *testing.T) {
	for url, cause := range map[string]string{
		"localhost:50051":                "does not start with http://",
		"http":                           "no host",
		"amqp://me:secret@localhost":     "does not start with http://",
		"http://localhost:99999":         "invalid port",
		"http://me:1/secret@localhost":   "%2F",
		"http://me:secret#@localhost":    "%23",
		"http://me:secret%@localhost":    "%25",
		"http://me:secret":               "invalid port",
		"http://:secret@localhost":       "no user",
		"http://me@localhost":            "no password",
		"http://me%3Asecret:x@localhost": "colon",
	} {
		_, err := Connect(url, nil)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", url, err)
		}
	}
}

func TestPrintingALoginShowsNoPassword(t *testing.T) {
	login, err := target{user: "me", password: "secret"}.login()
	if printed := fmt.Sprintf("%#v", login); err != nil || strings.Contains(printed, "Basic") {
		t.Errorf("got %s, %v", printed, err)
	}
}

func TestAPasswordFileMayBeSavedByAnyEditor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	t.Setenv("LEVERET_PASSWORD_FILE", path)
	for content, want := range map[string]string{
		"open sesame":           "open sesame",
		"\uFEFFopen sesame\r\n": "open sesame",
		"\xff\xfeo\x00p\x00":    "UTF-16",
		"open\nsesame\n":        "one line",
		"":                      "one line",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := (target{}).findPassword(); got != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

func TestThePortsOfOtherProtocolsAreKnown(t *testing.T) {
	for port, want := range map[string]string{"5672": "AMQP", "15672": "HTTP", "50051": ""} {
		if got := (target{hostPort: "localhost:" + port}).otherProtocol(); got != want {
			t.Errorf("%s: got %q", port, got)
		}
	}
}
