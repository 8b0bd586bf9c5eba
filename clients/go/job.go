package leveret

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "leveret/gen/leveret/v1"
)

// The server's limits. Past them it would refuse a settlement, and the job would stay held.
const (
	maxResultBytes = 64 * kib
	maxTextBytes   = 2 * kib
	maxRetryAfter  = 100 * 365 * 24 * time.Hour
)

// A Handler runs one job. Returning acks it, and keeps a result that is not nil. An error or a
// panic fails the attempt; see also [NoRetry] and [RetryAfter].
//
// ctx carries the job's trace context. It ends when the job should stop, and [context.Cause] is
// then [ErrCancelled], [ErrTimeLimit], [ErrLeaseLost] or [ErrShutdown].
type Handler func(ctx context.Context, job *Job) (result []byte, err error)

// A Job is one delivery of a message.
type Job struct {
	ID         uint64
	Queue      string
	Exchange   string
	RoutingKey string
	Body       []byte
	Headers    Headers
	Properties *Properties
	Group      string
	Trace      Trace
	// Attempt counts from 1.
	Attempt int
	// Redelivered is false only if the job has certainly never been delivered before.
	Redelivered bool
	PublishedAt time.Time

	task *task
}

func newJob(t *task, queue string) *Job {
	message := t.delivery.GetMessage()
	headers := message.GetHeaders()
	job := &Job{
		ID:          t.delivery.GetId(),
		Queue:       queue,
		Exchange:    message.GetExchange(),
		RoutingKey:  message.GetRoutingKey(),
		Body:        message.GetBody(),
		Headers:     decodeHeaders(headers),
		Properties:  message.GetProperties(),
		Group:       message.GetJob().GetGroup(),
		Trace:       Trace{headers[traceParentHeader].GetStringValue(), headers[traceStateHeader].GetStringValue()},
		Attempt:     int(t.delivery.GetAttempt()),
		Redelivered: t.delivery.GetRedelivered(),
		PublishedAt: t.delivery.GetPublishedAt().AsTime(),
		task:        t,
	}
	if job.Properties == nil {
		job.Properties = &Properties{}
	}
	return job
}

// Progress reports how far the job has got; a total of 0 is unknown. It is cheap to call often:
// while one report is on its way, only the latest is kept. It does nothing on a Job that a test made.
func (j *Job) Progress(done, total int, text string) {
	if j.task != nil {
		j.task.report(&pb.Progress{Done: uint64(max(done, 0)), Total: uint64(max(total, 0)), Text: cut(text)})
	}
}

// NoRetry marks a handler's error as its job's last attempt. It returns nil for nil.
func NoRetry(err error) error {
	if err == nil {
		return nil
	}
	return &retryChoice{error: err, never: true}
}

// RetryAfter marks a handler's error so that the next attempt comes after this wait, instead of
// the queue's backoff. The error may be nil.
func RetryAfter(wait time.Duration, err error) error {
	if err == nil {
		err = fmt.Errorf("the handler asked for a retry after %v", wait)
	}
	return &retryChoice{error: err, wait: min(max(wait, 0), maxRetryAfter)}
}

type retryChoice struct {
	error
	never bool
	wait  time.Duration
}

func (r *retryChoice) Unwrap() error { return r.error }

func failureOf(err error) *pb.Fail {
	fail := &pb.Fail{Reason: cut(err.Error())}
	var choice *retryChoice
	switch {
	case !errors.As(err, &choice):
	case choice.never:
		fail.Retry = &pb.Fail_NoRetry{NoRetry: true}
	default:
		fail.Retry = &pb.Fail_RetryAfter{RetryAfter: durationpb.New(choice.wait)}
	}
	return fail
}

// cut makes any text fit to send.
func cut(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "\uFFFD")
}
