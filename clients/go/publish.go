package leveret

import (
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "leveret/gen/leveret/v1"
)

// Properties are a message's well-known fields, such as its content type and its priority.
type Properties = pb.Properties

// Options go with one message. Each zero value means unset.
type Options struct {
	Headers    Headers
	Properties *Properties
	// Trace takes the place of the context's.
	Trace Trace
	// Delay or RunAt says when the job may first run.
	Delay time.Duration
	RunAt time.Time
	// Group is such as a tenant. Groups take turns, and a queue can cap how many of each run.
	Group string
	// UniqueKey makes the job a duplicate while another with that key is waiting, delayed or running.
	UniqueKey string
	// Replace has a waiting or delayed job with the same unique key give way to this one.
	Replace bool
	// IdempotencyKey makes a repeat within the server's window a duplicate. The library's own
	// resends need none.
	IdempotencyKey string
	// KeepOutcome remembers how the job ended, for [Client.Wait] and [Client.Get].
	KeepOutcome bool
	// TimeLimit is how long one attempt may take.
	TimeLimit time.Duration
	// MaxAttempts takes the place of the queue's.
	MaxAttempts int
	// AllowUnroutable discards a message that no queue takes, instead of refusing it.
	AllowUnroutable bool
}

// A Ref names a job that is stored.
type Ref struct {
	// Queue is empty after a publish to an exchange, which may reach any number of queues.
	Queue string
	// ID is 0 for a message that was discarded as unroutable.
	ID uint64
	// Duplicate means that a key kept the message from being stored. ID is that of the earlier one.
	Duplicate bool
}

// Enqueue adds a job to a queue, and returns once it is on disk. Calls from many goroutines share
// requests and syncs.
func (c *Client) Enqueue(ctx context.Context, queue string, body []byte, options *Options) (Ref, error) {
	return c.Publish(ctx, "", queue, body, options)
}

// Publish is like [Client.Enqueue], for the queues that an exchange routes the key to.
func (c *Client) Publish(ctx context.Context, exchange, routingKey string, body []byte, options *Options) (Ref, error) {
	return c.PublishAsync(ctx, exchange, routingKey, body, options).Wait(ctx)
}

// EnqueueAsync is like [Client.Enqueue], but waits only while 32 MiB of messages are unconfirmed.
// Messages are stored in the order of the calls. Once it returns, ctx no longer matters, and the
// body and the options may be changed.
func (c *Client) EnqueueAsync(ctx context.Context, queue string, body []byte, options *Options) *Pending {
	return c.PublishAsync(ctx, "", queue, body, options)
}

// PublishAsync is to [Client.Publish] as [Client.EnqueueAsync] is to [Client.Enqueue].
func (c *Client) PublishAsync(ctx context.Context, exchange, routingKey string, body []byte, options *Options) *Pending {
	given := orZero(options)
	pending := &Pending{hasKey: given.hasKey()}
	if exchange == "" {
		pending.queue = routingKey
	}
	message := &pb.Message{Exchange: exchange, RoutingKey: routingKey, Body: body}
	err := given.applyTo(ctx, message)
	if err == nil {
		pending.batch, pending.position, err = c.publisher.accept(ctx, message, given.AllowUnroutable)
	}
	if err != nil {
		pending.batch = failedBatch(err)
	}
	return pending
}

// A Pending is a message on its way to the disk.
type Pending struct {
	batch    *batch
	position int
	queue    string
	hasKey   bool
}

// Done is closed once [Pending.Wait] would not wait.
func (p *Pending) Done() <-chan struct{} { return p.batch.done }

// Wait returns once the message is stored or has failed. If ctx ends first, the error is
// [ErrOutcomeUnknown]: the message is still on its way, and Wait can be called again.
func (p *Pending) Wait(ctx context.Context) (Ref, error) {
	select {
	case <-p.Done():
	case <-ctx.Done():
		if !isClosed(p.Done()) {
			return Ref{}, &Error{Kind: ErrOutcomeUnknown, Message: "the message is not confirmed yet", cause: whyDone(ctx)}
		}
	}
	id, isRepeat, err := p.batch.outcome(p.position)
	if err != nil {
		return Ref{}, err
	}
	// After a resend, the batch's own key makes a repeat of every message.
	return Ref{Queue: p.queue, ID: id, Duplicate: isRepeat && (p.hasKey || !p.batch.mayBeStored)}, nil
}

func (o *Options) hasKey() bool {
	_, hasHeader := o.Headers["x-deduplication-header"]
	return hasHeader || o.UniqueKey != "" || o.IdempotencyKey != ""
}

func (o *Options) applyTo(ctx context.Context, message *pb.Message) (err error) {
	if message.Headers, err = encodeHeaders(o.Headers); err != nil {
		return err
	}
	trace := o.Trace
	if trace.Parent == "" && message.Headers[traceParentHeader] == nil {
		trace = traceOf(ctx)
	}
	if trace.Parent != "" {
		setHeader(message, traceParentHeader, trace.Parent)
		setHeader(message, traceStateHeader, trace.State)
	}
	message.Properties = o.Properties
	message.Job, err = o.jobOptions()
	return err
}

// setHeader takes the header away if the text is empty.
func setHeader(message *pb.Message, name, text string) {
	if text == "" {
		delete(message.Headers, name)
		return
	}
	if message.Headers == nil {
		message.Headers = map[string]*pb.Value{}
	}
	message.Headers[name] = &pb.Value{Kind: &pb.Value_StringValue{StringValue: text}}
}

func (o *Options) jobOptions() (*pb.JobOptions, error) {
	switch {
	case o.MaxAttempts < 0 || o.MaxAttempts > math.MaxUint16:
		return nil, invalid("MaxAttempts must be from 0 to %d", math.MaxUint16)
	case o.Delay != 0 && !o.RunAt.IsZero():
		return nil, invalid("a job can have a Delay or a RunAt, but not both")
	}
	job := &pb.JobOptions{
		Group:          o.Group,
		UniqueKey:      o.UniqueKey,
		Replace:        o.Replace,
		IdempotencyKey: o.IdempotencyKey,
		KeepOutcome:    o.KeepOutcome,
		TimeLimit:      optionalDuration(o.TimeLimit),
		MaxAttempts:    uint32(o.MaxAttempts),
	}
	if o.Delay > 0 {
		job.Start = &pb.JobOptions_Delay{Delay: durationpb.New(o.Delay)}
	} else if !o.RunAt.IsZero() {
		job.Start = &pb.JobOptions_RunAt{RunAt: timestamppb.New(o.RunAt)}
	}
	return job, nil
}

func optionalDuration(duration time.Duration) *durationpb.Duration {
	if duration == 0 {
		return nil
	}
	return durationpb.New(duration)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
