package leveret

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	pb "leveret/gen/leveret/v1"
)

// A task is a worker's record of one delivery.
type task struct {
	worker  *worker
	receipt []byte
	// latest is the progress report that has not been sent.
	latest atomic.Pointer[pb.Progress]

	// The rest belongs to the worker's goroutine.
	delivery    *pb.Delivery            // until it starts
	cancel      context.CancelCauseFunc // from when it starts
	isHeld      bool
	isReporting bool // a report is unanswered
	verdict     *pb.Settlement
}

// A note is what a handler's goroutine tells the worker's: a verdict, or else that it has a report.
type note struct {
	task    *task
	verdict *pb.Settlement
}

// plainAck is shared by most verdicts, so nothing may change it.
var plainAck = &pb.Settlement_Ack{Ack: &pb.Ack{}}

func (t *task) tell(verdict *pb.Settlement) {
	// There is nearly always room, and a select on one channel is far cheaper than on two.
	select {
	case t.worker.notes <- note{t, verdict}:
		return
	default:
	}
	select {
	case t.worker.notes <- note{t, verdict}:
	case <-t.worker.done:
	}
}

func (t *task) report(progress *pb.Progress) {
	if t.latest.Swap(progress) == nil {
		t.tell(nil)
	}
}

// run calls the handler, and tells the worker of a verdict however that ends.
func (t *task) run(ctx context.Context, job *Job) {
	verdict := &pb.Settlement{Receipt: t.receipt}
	defer func() {
		if verdict.Action == nil {
			// With nothing to recover, it was runtime.Goexit.
			reason := "the handler's goroutine exited"
			if value := recover(); value != nil {
				reason = fmt.Sprint("panic: ", value)
			}
			stack := string(debug.Stack())
			t.worker.logger.Error("leveret: a handler did not return", "id", job.ID, "reason", reason, "stack", stack)
			verdict.Action = &pb.Settlement_Fail{Fail: &pb.Fail{Reason: cut(reason + "\n\n" + stack)}}
		}
		if t.worker.isSubscriber() {
			verdict.Action = plainAck
		}
		t.tell(verdict)
	}()
	if result, err := t.handle(ctx, job); err != nil {
		verdict.Action = &pb.Settlement_Fail{Fail: failureOf(err)}
	} else if result == nil {
		verdict.Action = plainAck
	} else {
		// The handler may use its buffer again before the ack is sent.
		verdict.Action = &pb.Settlement_Ack{Ack: &pb.Ack{Result: bytes.Clone(result)}}
	}
}

func (t *task) handle(ctx context.Context, job *Job) ([]byte, error) {
	replyTo, correlationID := job.Properties.GetReplyTo(), job.Properties.GetCorrelationId()
	result, err := t.worker.handler(ctx, job)
	switch {
	case err != nil:
		return nil, err
	case t.worker.isSubscriber():
		return nil, nil
	case ctx.Err() != nil && context.Cause(ctx) != ErrCancelled:
		// The job is no longer this worker's to complete.
		return nil, nil
	case replyTo == "" && len(result) > maxResultBytes:
		return nil, NoRetry(fmt.Errorf("the result has %d bytes, and the limit is 64 KiB", len(result)))
	case replyTo == "":
		return result, nil
	}
	reply := &Options{Properties: &Properties{CorrelationId: correlationID}, AllowUnroutable: true}
	if _, err := t.worker.client.Enqueue(context.WithoutCancel(ctx), replyTo, result, reply); err != nil {
		err = fmt.Errorf("cannot send the reply: %w", err)
		if errors.Is(err, ErrInvalid) {
			err = NoRetry(err) // Running the job again would not make its reply fit.
		}
		return nil, err
	}
	if len(result) > maxResultBytes {
		return nil, nil // It has reached its caller, and is only too large to keep as well.
	}
	return result, nil
}
