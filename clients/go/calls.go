package leveret

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "leveret/gen/leveret/v1"
)

// callTimeout bounds a call that should be quick, if its context has no deadline.
const callTimeout = 30 * time.Second

// QueueSettings are a queue's limits and rules.
type QueueSettings = pb.QueueSettings

// An ExchangeType says how an exchange matches its bindings.
type ExchangeType = pb.ExchangeType

// The types of exchange.
const (
	DirectExchange  = pb.ExchangeType_EXCHANGE_TYPE_DIRECT
	FanoutExchange  = pb.ExchangeType_EXCHANGE_TYPE_FANOUT
	TopicExchange   = pb.ExchangeType_EXCHANGE_TYPE_TOPIC
	HeadersExchange = pb.ExchangeType_EXCHANGE_TYPE_HEADERS
)

// DeclareQueue creates a durable queue. One that exists keeps its settings, and a warning in the
// log names those that differ.
func (c *Client) DeclareQueue(ctx context.Context, name string, settings *QueueSettings) error {
	if name == "" {
		return invalid("a queue needs a name")
	}
	request := &pb.DeclareQueueRequest{Name: name, Settings: settings}
	response, err := call(ctx, c, pb.NewTopologyClient(c.conn).DeclareQueue, request)
	if differing := response.GetDifferingSettings(); len(differing) > 0 {
		c.logger.Warn("leveret: the queue exists, and keeps its own settings", "queue", name, "settings", differing)
	}
	return err
}

// DeclareExchange creates a durable exchange, unless it exists.
func (c *Client) DeclareExchange(ctx context.Context, name string, kind ExchangeType) error {
	request := &pb.DeclareExchangeRequest{Name: name, Type: kind}
	_, err := call(ctx, c, pb.NewTopologyClient(c.conn).DeclareExchange, request)
	return err
}

// Bind has a queue take those of an exchange's messages whose routing key matches the pattern.
func (c *Client) Bind(ctx context.Context, exchange, queue, pattern string) error {
	request := &pb.BindRequest{Exchange: exchange, Queue: queue, RoutingKey: pattern}
	_, err := call(ctx, c, pb.NewTopologyClient(c.conn).Bind, request)
	return err
}

// Get looks a job up.
func (c *Client) Get(ctx context.Context, job Ref) (*pb.Job, error) {
	response, err := call(ctx, c, pb.NewJobsClient(c.conn).GetJob, &pb.GetJobRequest{Queue: job.Queue, Id: job.ID})
	return response.GetJob(), err
}

// Cancel removes a job that has not started, or ends the context of its handler. It returns the
// job's state, which is still "running" until that handler returns.
func (c *Client) Cancel(ctx context.Context, job Ref) (pb.JobState, error) {
	response, err := call(ctx, c, pb.NewJobsClient(c.conn).CancelJob, &pb.CancelJobRequest{Queue: job.Queue, Id: job.ID})
	return response.GetState(), err
}

// Wait returns a job's result, or a [JobError], waiting for as long as ctx allows. Enqueue the job
// with [Options.KeepOutcome], or it may be forgotten before the wait begins.
func (c *Client) Wait(ctx context.Context, job Ref) ([]byte, error) {
	response, err := retry(ctx, c, pb.NewJobsClient(c.conn).WaitJob, &pb.WaitJobRequest{Queue: job.Queue, Id: job.ID})
	if err != nil {
		return nil, err
	}
	if response.GetJob().GetState() != pb.JobState_JOB_STATE_COMPLETED {
		return nil, &JobError{Job: response.GetJob()}
	}
	return response.GetJob().GetResult(), nil
}

type method[Request, Response any] = func(context.Context, Request, ...grpc.CallOption) (*Response, error)

func call[Request proto.Message, Response any](
	ctx context.Context, c *Client, send method[Request, Response], request Request,
) (*Response, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return retry(ctx, c, send, request)
}

// retry makes a call that is harmless to repeat, until it is answered or ctx is done.
func retry[Request proto.Message, Response any](
	ctx context.Context, c *Client, send method[Request, Response], request Request,
) (*Response, error) {
	if err := checkEncodable(request); err != nil {
		return nil, err
	}
	var pauses backoff
	var retrying error
	for !isOver(ctx) {
		response, err := send(ctx, request)
		if err == nil {
			return response, nil
		}
		if c.open.Err() != nil {
			return nil, errClosed
		}
		failure := fromStatus(err)
		if failure.Kind != ErrUnavailable {
			return nil, failure
		}
		if !isOver(ctx) {
			retrying = failure
			sleep(ctx, pauses.next())
		}
	}
	<-ctx.Done()
	return nil, ended(ctx, retrying)
}

// isOver reads the clock too, since the server may end a call before the context's timer fires.
func isOver(ctx context.Context) bool {
	deadline, isSet := ctx.Deadline()
	return ctx.Err() != nil || isSet && !time.Now().Before(deadline)
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, isSet := ctx.Deadline(); isSet {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, callTimeout)
}

// checkEncodable finds text that is not UTF-8, which gRPC would report like a broken connection.
func checkEncodable(request proto.Message) error {
	if _, err := proto.Marshal(request); err != nil {
		return invalid("cannot encode the request: %v", err)
	}
	return nil
}
