package leveret_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"leveret"
	pb "leveret/gen/leveret/v1"
)

func TestAHandlersContextSaysWhyItEnded(t *testing.T) {
	for _, cause := range []error{leveret.ErrCancelled, leveret.ErrTimeLimit, leveret.ErrLeaseLost, leveret.ErrShutdown} {
		t.Run(cause.Error(), func(t *testing.T) {
			f := setUp(t)
			options := leveret.Options{MaxAttempts: 1}
			if cause == leveret.ErrTimeLimit {
				options.TimeLimit = 500 * time.Millisecond
			}
			job, started := f.enqueue("", options), make(chan context.Context, 1)
			ctx, stop := context.WithCancel(f.ctx)
			defer stop()
			ended := f.work(ctx, &leveret.WorkOptions{ShutdownTimeout: -1}, func(ctx context.Context, _ *leveret.Job) ([]byte, error) {
				started <- ctx
				<-ctx.Done()
				return nil, ctx.Err()
			})
			handlers := receive(f, started)
			switch cause {
			case leveret.ErrCancelled:
				_, err := f.client.Cancel(f.ctx, job)
				f.want(err, nil)
			case leveret.ErrLeaseLost:
				_, err := pb.NewTopologyClient(f.client.Conn()).DeleteQueue(f.ctx, &pb.DeleteQueueRequest{Name: f.queue})
				f.want(err, nil)
				f.want(receive(f, ended), leveret.ErrNotFound)
			case leveret.ErrShutdown:
				stop()
				f.want(receive(f, ended), nil)
			}
			receive(f, handlers.Done())
			f.want(context.Cause(handlers), cause)
		})
	}
}

func TestHoweverAHandlerGoesWrongItsJobFailsAndTheWorkerGoesOn(t *testing.T) {
	f := setUp(t)
	ways := map[string]func() error{
		"panic: boom":      func() error { panic("boom") },
		"goroutine exited": func() error { runtime.Goexit(); return nil },
		"nil pointer":      func() error { return (*leveret.Error)(nil) },
		"bad \uFFFD text":  func() error { return errors.New("bad \xff text") },
		"long":             func() error { return errors.New(strings.Repeat("long", 1<<20)) },
		"far off":          func() error { return leveret.RetryAfter(1<<62, errors.New("far off")) },
	}
	f.work(f.ctx, nil, func(_ context.Context, job *leveret.Job) ([]byte, error) {
		job.Progress(-1, 0, "\xff")
		return nil, ways[string(job.Body)]()
	})
	for reason := range ways {
		_, err := f.client.Wait(f.ctx, f.enqueue(reason, leveret.Options{MaxAttempts: 1}))
		f.want(err, leveret.ErrJobFailed)
		var failed *leveret.JobError
		if !errors.As(err, &failed) || !strings.Contains(failed.Job.Errors[0].Reason, reason) {
			t.Errorf("%s: got %v", reason, err)
		}
	}
}

func TestNoRetryCountsInsideAnotherError(t *testing.T) {
	f := setUp(t)
	f.work(f.ctx, nil, func(context.Context, *leveret.Job) ([]byte, error) {
		return nil, fmt.Errorf("outer: %w", leveret.NoRetry(errors.New("inner")))
	})
	_, err := f.client.Wait(f.ctx, f.enqueue("", leveret.Options{}))
	if err == nil || !strings.HasSuffix(err.Error(), "is dead: outer: inner") {
		t.Errorf("got %v", err)
	}
}

func TestLargeResultsOfManyJobsAreAllKept(t *testing.T) {
	f := setUp(t)
	var jobs []leveret.Ref
	for range 64 {
		jobs = append(jobs, f.enqueue("", leveret.Options{}))
	}
	result := make([]byte, 64<<10)
	f.work(f.ctx, &leveret.WorkOptions{Concurrency: 64}, func(context.Context, *leveret.Job) ([]byte, error) { return result, nil })
	for _, job := range jobs {
		if got, err := f.client.Wait(f.ctx, job); len(got) != len(result) {
			t.Fatalf("got %d bytes, %v", len(got), err)
		}
	}
}

func TestAHandlerHasTheWorkersValuesAndOutlivesItsContext(t *testing.T) {
	f := setUp(t)
	type key struct{}
	job := f.enqueue("", leveret.Options{})
	ctx, stop := context.WithCancel(context.WithValue(f.ctx, key{}, "value"))
	defer stop()
	ended := f.work(ctx, nil, func(ctx context.Context, _ *leveret.Job) ([]byte, error) {
		stop()
		return []byte(ctx.Value(key{}).(string)), ctx.Err()
	})
	f.want(receive(f, ended), nil)
	if found, err := f.client.Get(f.ctx, job); string(found.GetResult()) != "value" {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestCloseLetsARunningHandlerUseTheClient(t *testing.T) {
	f := setUp(t)
	f.enqueue("", leveret.Options{})
	subscription, err := f.client.Subscribe(f.ctx, "amq.topic", f.queue, ignore, nil)
	f.want(err, nil)
	started, enqueued := make(chan struct{}), make(chan error, 1)
	ended := f.work(f.ctx, nil, func(ctx context.Context, _ *leveret.Job) ([]byte, error) {
		close(started)
		<-subscription.Done()
		_, err := f.client.Enqueue(ctx, f.queue, nil, nil)
		enqueued <- err
		return nil, err
	})
	receive(f, started)
	f.want(f.client.Close(), nil)
	f.want(receive(f, enqueued), nil)
	f.want(receive(f, ended), nil)
}
