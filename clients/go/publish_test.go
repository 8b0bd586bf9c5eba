package leveret_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"testing"
	"time"

	"leveret"
)

func TestHeadersArriveAsPlainGoValues(t *testing.T) {
	f := setUp(t)
	at := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	f.enqueue("", leveret.Options{Headers: leveret.Headers{
		"nil": nil, "int": uint8(7), "float": float32(0.5), "bytes": []byte{0xff}, "time": at,
		"list": []string{"a"}, "table": map[string]any{"deep": []any{true, nil}},
	}})
	got := make(chan leveret.Headers, 1)
	f.work(f.ctx, nil, func(_ context.Context, job *leveret.Job) ([]byte, error) {
		got <- job.Headers
		return nil, nil
	})
	want := leveret.Headers{
		"nil": nil, "int": int64(7), "float": 0.5, "bytes": []byte{0xff}, "time": at,
		"list": []any{"a"}, "table": map[string]any{"deep": []any{true, nil}},
	}
	if headers := receive(f, got); !reflect.DeepEqual(headers, want) {
		t.Errorf("got %#v", headers)
	}
}

func TestAnInvalidMessageFailsOnlyItsOwnCaller(t *testing.T) {
	f := setUp(t)
	cycle, deep := leveret.Headers{}, leveret.Headers{}
	cycle["a"], cycle["b"] = cycle, cycle
	for range 25 {
		deep = leveret.Headers{"a": deep}
	}
	var good, bad []*leveret.Pending
	for _, options := range []leveret.Options{
		{Headers: cycle},
		{Headers: deep},
		{Headers: leveret.Headers{"a": struct{}{}}},
		{Headers: leveret.Headers{"a": uint64(math.MaxUint64)}},
		{Headers: leveret.Headers{"a": make([]byte, 200<<10)}},
		{Group: "\xff"},
		{MaxAttempts: -1},
		{TimeLimit: -1},
		{Delay: 1, RunAt: time.Now()},
	} {
		good = append(good, f.client.EnqueueAsync(f.ctx, f.queue, nil, nil))
		bad = append(bad, f.client.EnqueueAsync(f.ctx, f.queue, nil, &options))
	}
	for i := range good {
		_, err := good[i].Wait(f.ctx)
		f.want(err, nil)
		_, err = bad[i].Wait(f.ctx)
		f.want(err, leveret.ErrInvalid)
	}
	f.want(f.client.DeclareQueue(f.ctx, "\xff", nil), leveret.ErrInvalid)
	f.want(f.client.Work(f.ctx, "\xff", echo, nil), leveret.ErrInvalid)
}

func TestABodyMayBeUsedAgainOnceItIsAccepted(t *testing.T) {
	f := setUp(t)
	body, pending := []byte{0}, make([]*leveret.Pending, 200)
	for i := range pending {
		body[0] = byte(i)
		pending[i] = f.client.EnqueueAsync(f.ctx, f.queue, body, nil)
	}
	for i := range pending {
		ref, err := pending[i].Wait(f.ctx)
		f.want(err, nil)
		if job, err := f.client.Get(f.ctx, ref); err != nil || job.Message.Body[0] != byte(i) {
			t.Fatalf("job %d: got %v, %v", i, job, err)
		}
	}
}

func TestErrorsMatchTheirKindAndTheirCause(t *testing.T) {
	f := setUp(t)
	_, err := f.client.Get(f.ctx, leveret.Ref{Queue: f.queue + "?", ID: 1})
	f.want(err, leveret.ErrNotFound)
	var failure *leveret.Error
	if !errors.As(err, &failure) || failure.Reason != "QUEUE_NOT_FOUND" || errors.Is(err, leveret.ErrInvalid) {
		t.Errorf("got %#v", err)
	}

	job, own := f.enqueue("", leveret.Options{}), errors.New("my own cause")
	late, cancel := context.WithTimeoutCause(f.ctx, 20*time.Millisecond, own)
	defer cancel()
	_, err = f.client.Wait(late, job)
	f.want(err, leveret.ErrTimeout, context.DeadlineExceeded, own)

	cancelled, cancelWith := context.WithCancelCause(f.ctx)
	cancelWith(own)
	_, err = f.client.Enqueue(cancelled, f.queue, nil, nil)
	f.want(err, context.Canceled, own)
}

func TestAClosedClientRefusesEveryCall(t *testing.T) {
	f := setUp(t)
	f.want(f.client.Close(), nil)
	_, err := f.client.Enqueue(f.ctx, f.queue, nil, nil)
	f.want(err, leveret.ErrClosed)
	_, err = f.client.Request(f.ctx, f.queue, nil, nil)
	f.want(err, leveret.ErrClosed)
	_, err = f.client.Subscribe(f.ctx, "amq.topic", f.queue, ignore, nil)
	f.want(err, leveret.ErrClosed)
	f.want(f.client.DeclareQueue(f.ctx, f.queue, nil), leveret.ErrClosed)
	f.want(f.client.Work(f.ctx, f.queue, echo, nil), leveret.ErrClosed)
}

func TestGoroutinesThatShareAClientEachGetTheirOwnReply(t *testing.T) {
	f := setUp(t)
	f.work(f.ctx, &leveret.WorkOptions{Concurrency: 16}, echo)
	shared := &leveret.Options{Properties: &leveret.Properties{ContentType: "text/plain"}}
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			// The last ones are over the limit on a kept result.
			body := fmt.Sprintf("%*d", i*400, i)
			if reply, err := f.client.Request(f.ctx, f.queue, []byte(body), shared); string(reply) != body {
				t.Errorf("request %d: got %d bytes, %v", i, len(reply), err)
			}
		})
	}
	callers.Wait()
}
