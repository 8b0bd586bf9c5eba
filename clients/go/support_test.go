package leveret_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"leveret"
)

// A fixture is a client and a new queue, on the server at $LEVERET_URL. These tests cover what is
// particular to Go; clients/scenarios has what all the libraries share.
type fixture struct {
	*testing.T
	ctx    context.Context
	client *leveret.Client
	queue  string
}

func setUp(t *testing.T) fixture {
	t.Parallel()
	if os.Getenv("LEVERET_URL") == "" {
		t.Fatal("set LEVERET_URL to a throwaway server, or run clients/test")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	client, err := leveret.Connect("", &leveret.ConnectOptions{Logger: slog.New(slog.DiscardHandler)})
	f := fixture{t, ctx, client, rand.Text()}
	f.want(err, nil)
	t.Cleanup(func() { f.want(client.Close(), nil) })
	f.want(client.DeclareQueue(ctx, f.queue, nil), nil)
	return f
}

// want checks that an error matches every target.
func (f fixture) want(err error, targets ...error) {
	f.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			f.Fatalf("got %v, want %v", err, target)
		}
	}
}

func (f fixture) enqueue(body string, options leveret.Options) leveret.Ref {
	f.Helper()
	options.KeepOutcome = true
	job, err := f.client.Enqueue(f.ctx, f.queue, []byte(body), &options)
	f.want(err, nil)
	return job
}

// work starts a worker. The channel gets what it returns.
func (f fixture) work(ctx context.Context, options *leveret.WorkOptions, handler leveret.Handler) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- f.client.Work(ctx, f.queue, handler, options) }()
	return ended
}

func receive[T any](f fixture, from <-chan T) (value T) {
	f.Helper()
	select {
	case value = <-from:
	case <-f.ctx.Done():
		f.Fatal("nothing came")
	}
	return value
}

func echo(_ context.Context, job *leveret.Job) ([]byte, error) { return job.Body, nil }

func ignore(context.Context, *leveret.Job) error { return nil }
