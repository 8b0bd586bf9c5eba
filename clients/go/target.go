package leveret

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	defaultURL    = "http://127.0.0.1:50051"
	byteOrderMark = "\uFEFF"
)

// A target is what a URL says. The variables that the command line reads fill in the rest.
type target struct {
	hostPort, user, password, vhost string
	isTLS                           bool
}

// parseURL's errors repeat no part of the URL, which may hold a password.
func parseURL(text string) (target, error) {
	const escapes = "in a password or a virtual host, / is %2F, ? %3F, # %23, @ %40 and % %25"
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	scheme, rest, _ := strings.Cut(text, "://")
	defaultPort, isKnown := map[string]string{"http": "80", "https": "443"}[strings.ToLower(scheme)]
	if !isKnown {
		return target{}, invalid("the URL does not start with http:// or https://")
	}
	// Otherwise the start of a password with a slash could pass for a port.
	if strings.ContainsAny(rest, "?#") || strings.Contains(rest[:strings.LastIndex(rest, "@")+1], "/") {
		return target{}, invalid("the URL is ambiguous: %s", escapes)
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return target{}, invalid("the URL has an invalid port, host or escape: %s", escapes)
	}
	if parsed.Hostname() == "" {
		return target{}, invalid("the URL has no host")
	}
	port := cmp.Or(parsed.Port(), defaultPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return target{}, invalid("the URL has an invalid port")
	}
	password, _ := parsed.User.Password()
	return target{
		hostPort: net.JoinHostPort(parsed.Hostname(), port),
		user:     parsed.User.Username(),
		password: password,
		vhost:    cmp.Or(strings.TrimPrefix(parsed.Path, "/"), "/"),
		isTLS:    parsed.Scheme == "https",
	}, nil
}

// otherProtocol names what is usually on the port, if that is another of the server's protocols.
func (t target) otherProtocol() string {
	_, port, _ := net.SplitHostPort(t.hostPort)
	return map[string]string{"5671": "AMQP", "5672": "AMQP", "15672": "HTTP"}[port]
}

// callMetadata names the virtual host and the user on every call. It is a function so that
// printing cannot reach the password.
type callMetadata func() map[string]string

func (m callMetadata) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return m(), nil
}

func (callMetadata) RequireTransportSecurity() bool { return false }

func (t target) login() (callMetadata, error) {
	named := os.Getenv("LEVERET_USER")
	user := cmp.Or(t.user, named)
	password, err := t.findPassword()
	switch {
	case err != nil:
		return nil, err
	case named != "" && named != user:
		return nil, invalid("the URL has one user, and LEVERET_USER another")
	case user == "" && password != "":
		return nil, invalid("there is a password but no user; put one in the URL or LEVERET_USER")
	case strings.Contains(user, ":"):
		return nil, invalid("a user name cannot have a colon; give the password apart from it")
	case user != "" && password == "":
		return nil, invalid("there is no password for %q; put it in the URL or LEVERET_PASSWORD", user)
	}
	pairs := map[string]string{"leveret-vhost": url.PathEscape(t.vhost)}
	if user != "" {
		pairs["authorization"] = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
	return func() map[string]string { return pairs }, nil
}

func (t target) findPassword() (string, error) {
	if t.password != "" {
		return t.password, nil
	}
	source := "LEVERET_PASSWORD"
	text := os.Getenv(source)
	if os.Getenv("LEVERET_PASSWORD_FILE") != "" {
		source = "LEVERET_PASSWORD_FILE"
		content, err := readFileNamedBy(source)
		if err != nil {
			return "", err
		}
		text = string(content)
	} else if text == "" {
		return "", nil
	}
	line := strings.TrimRight(strings.TrimPrefix(text, byteOrderMark), "\r\n")
	switch {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return "", invalid("the password in %s is not UTF-8 text; if it is UTF-16, save it as UTF-8", source)
	case line == "" || strings.ContainsAny(line, "\r\n"):
		return "", invalid("%s must have one line, with the password", source)
	}
	return line, nil
}

func (t target) transport(config *tls.Config) (credentials.TransportCredentials, error) {
	if config == nil {
		var err error
		if config, err = tlsFromEnvironment(); err != nil {
			return nil, err
		}
	}
	switch {
	case t.isTLS:
		return credentials.NewTLS(config), nil
	case config != nil:
		return nil, invalid("a certificate is given, but the URL starts with http://, which is not encrypted; use https://")
	}
	return insecure.NewCredentials(), nil
}

// tlsFromEnvironment returns nil if no variable asks for anything.
func tlsFromEnvironment() (*tls.Config, error) {
	var files [3][]byte
	for i, variable := range []string{"LEVERET_CA_CERT", "LEVERET_CLIENT_CERT", "LEVERET_CLIENT_KEY"} {
		var err error
		if files[i], err = readFileNamedBy(variable); err != nil {
			return nil, err
		}
	}
	authorities, certificate, key := files[0], files[1], files[2]
	if (certificate == nil) != (key == nil) {
		return nil, invalid("LEVERET_CLIENT_CERT and LEVERET_CLIENT_KEY must be given together")
	}
	if authorities == nil && certificate == nil {
		return nil, nil
	}
	config := &tls.Config{}
	if authorities != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, invalid("LEVERET_CA_CERT has no certificate in PEM form, as UTF-8 text")
		}
	}
	if certificate != nil {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, invalid("cannot use LEVERET_CLIENT_CERT with LEVERET_CLIENT_KEY: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// readFileNamedBy returns nil only if the variable is unset. It drops byte order marks, of which
// a chain that was joined from several files may have several.
func readFileNamedBy(variable string) ([]byte, error) {
	path := os.Getenv(variable)
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, &Error{Kind: ErrInvalid, Message: "cannot read " + variable, cause: err}
	}
	return []byte(strings.ReplaceAll("\n"+string(content), "\n"+byteOrderMark, "\n")[1:]), nil
}
