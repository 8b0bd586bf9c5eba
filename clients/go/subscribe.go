package leveret

import (
	"cmp"
	"context"

	pb "leveret/gen/leveret/v1"
)

// Nobody shares a subscription's queue, so holding more than can start costs nothing.
const subscriptionPrefetch = 100

// A Subscriber takes one message. An error or a panic is logged, and the message does not come again.
type Subscriber func(ctx context.Context, message *Job) error

// A Subscription is a worker on a queue of its own.
type Subscription struct {
	worker *worker
	stop   context.CancelFunc
}

// Subscribe runs the subscriber on each of an exchange's messages whose routing key matches the
// pattern. It returns once the subscription is live, and ctx bounds only that wait.
//
// It subscribes again after a lost connection, and misses what was published meanwhile. To miss
// nothing, bind a durable queue and use [Client.Work].
func (c *Client) Subscribe(
	ctx context.Context, exchange, pattern string, subscriber Subscriber, options *WorkOptions,
) (*Subscription, error) {
	if subscriber == nil {
		return nil, invalid("the subscriber is nil")
	}
	logger := c.logger.With("exchange", exchange, "pattern", pattern)
	handler := func(ctx context.Context, message *Job) ([]byte, error) {
		if err := subscriber(ctx, message); err != nil && ctx.Err() == nil {
			logger.Warn("leveret: a subscriber failed", "id", message.ID, "error", err)
		}
		return nil, nil
	}
	given := orZero(options)
	given.Prefetch = cmp.Or(given.Prefetch, max(given.Concurrency, subscriptionPrefetch))
	queue := &pb.EphemeralQueue{Bindings: []*pb.EphemeralBinding{{Exchange: exchange, RoutingKey: pattern}}}
	w, err := c.newWorker(&pb.Subscribe{Ephemeral: queue}, handler, &given)
	if err != nil {
		return nil, err
	}
	if err := c.addWorker(); err != nil {
		return nil, err
	}
	w.logger = logger
	s := startSubscription(context.WithoutCancel(ctx), w, c.working, c.workers.Done)
	ctx, cancel := bounded(ctx)
	defer cancel()
	if err := s.waitUntilLive(ctx); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

// startSubscription runs a worker until the lifetime ends, at the latest.
func startSubscription(values context.Context, w *worker, lifetime context.Context, atEnd func()) *Subscription {
	ctx, stop := context.WithCancel(values)
	go func() {
		defer atEnd()
		defer context.AfterFunc(lifetime, stop)()
		_ = w.run(ctx) // It stays in w.err.
	}()
	return &Subscription{worker: w, stop: stop}
}

func (s *Subscription) waitUntilLive(ctx context.Context) error {
	select {
	case <-s.worker.live:
		return nil
	case <-s.Done():
		if s.worker.err != nil {
			return s.worker.err
		}
		return errClosed
	case <-ctx.Done():
		if failure := s.worker.retrying.Load(); failure != nil {
			return ended(ctx, failure)
		}
		return ended(ctx, nil)
	}
}

// Done is closed when the subscription has ended, by a close or by a refusal that will not pass.
func (s *Subscription) Done() <-chan struct{} { return s.worker.done }

// Close shuts the subscription down as gracefully as a worker. If a refusal had ended it, Close
// returns that.
func (s *Subscription) Close() error {
	s.stop()
	<-s.Done()
	return s.worker.err
}
