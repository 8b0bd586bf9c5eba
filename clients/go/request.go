package leveret

import (
	"context"
	"crypto/rand"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "leveret/gen/leveret/v1"
)

const replyPrefetch = 1000

// replies is the one queue that all of a client's requests are answered on.
type replies struct {
	mu           sync.Mutex
	subscription *Subscription
	awaited      sync.Map // from a correlation id to a chan []byte
}

// Request enqueues a job and returns its worker's reply, waiting for as long as ctx allows, or for
// 30 seconds if that has no deadline. A job that fails sends no reply.
//
// The reply comes over the connection: if that breaks first, the error is [ErrOutcomeUnknown].
// [Client.Enqueue] with [Client.Wait] outlasts a restart.
func (c *Client) Request(ctx context.Context, queue string, body []byte, options *Options) ([]byte, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	subscription, err := c.replySubscription()
	if err != nil {
		return nil, err
	}
	if err := subscription.waitUntilLive(ctx); err != nil {
		return nil, err
	}
	id, reply := rand.Text(), make(chan []byte, 1)
	c.replies.awaited.Store(id, reply)
	defer c.replies.awaited.Delete(id)

	given := orZero(options)
	properties := &Properties{}
	proto.Merge(properties, given.Properties)
	properties.ReplyTo, properties.CorrelationId = subscription.worker.queue, id
	given.Properties = properties
	if _, err := c.Enqueue(ctx, queue, body, &given); err != nil && ctx.Err() == nil {
		return nil, err
	}
	select {
	case body := <-reply:
		return body, nil
	case <-ctx.Done():
		return nil, ended(ctx, nil)
	case <-subscription.Done():
		if len(reply) > 0 {
			return <-reply, nil
		}
		return nil, &Error{Kind: ErrOutcomeUnknown, Message: "the connection ended before the reply came; the job may still run"}
	}
}

// replySubscription starts a new one if the last has ended, as it does with its stream.
func (c *Client) replySubscription() (*Subscription, error) {
	r := &c.replies
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.open.Err() != nil {
		return nil, errClosed
	}
	if r.subscription == nil || isClosed(r.subscription.Done()) {
		w, err := c.newWorker(&pb.Subscribe{Ephemeral: &pb.EphemeralQueue{}}, r.deliver, &WorkOptions{Concurrency: replyPrefetch})
		if err != nil {
			return nil, err
		}
		w.endsWithStream = true
		r.subscription = startSubscription(context.Background(), w, c.open, func() {})
	}
	return r.subscription, nil
}

func (r *replies) deliver(_ context.Context, job *Job) ([]byte, error) {
	if reply, isAwaited := r.awaited.LoadAndDelete(job.Properties.GetCorrelationId()); isAwaited {
		reply.(chan []byte) <- job.Body
	}
	return nil, nil
}
