package leveret

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "leveret/gen/leveret/v1"
)

// WorkOptions tune a worker or a subscription. Each zero value means the default.
type WorkOptions struct {
	// Concurrency is how many handlers may run at once. The default is 1.
	Concurrency int
	// Prefetch is how many jobs may be held, running or not, up to 10,000. The default is the
	// concurrency, or for a subscription at least 100. Short jobs go faster with more.
	Prefetch int
	// Grace is how long the server keeps this worker's jobs for it after a lost connection.
	// The default is 30 seconds.
	Grace time.Duration
	// ShutdownTimeout is how long running jobs get to finish when the worker stops. The default is
	// 25 seconds, and a negative one is none.
	ShutdownTimeout time.Duration
}

// Work runs the handler on a queue's jobs, each in its own goroutine, through lost connections
// and restarts of the server.
//
// When ctx ends or the client is closed, it takes no more jobs, and waits for those that run until
// the shutdown timeout. Then it cancels them, gives them back with no attempt used, and returns
// nil. It returns an error only for a refusal that will not pass, such as a missing queue.
//
// Handlers' contexts have the values of ctx, but do not end with it.
func (c *Client) Work(ctx context.Context, queue string, handler Handler, options *WorkOptions) error {
	w, err := c.newWorker(&pb.Subscribe{Queue: queue}, handler, options)
	if err != nil {
		return err
	}
	if err := c.addWorker(); err != nil {
		return err
	}
	defer c.workers.Done()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.working, stop)()
	return w.run(ctx)
}

func (c *Client) newWorker(source *pb.Subscribe, handler Handler, options *WorkOptions) (*worker, error) {
	given := orZero(options)
	concurrency := cmp.Or(given.Concurrency, 1)
	prefetch := cmp.Or(given.Prefetch, concurrency)
	switch {
	case handler == nil:
		return nil, invalid("the handler is nil")
	case concurrency < 1 || prefetch < 1 || prefetch > maxReceipts:
		return nil, invalid("the concurrency and the prefetch must be from 1 to %d", maxReceipts)
	}
	source.Prefetch = uint32(prefetch)
	source.MaxResponseBytes = maxWireBytes
	source.Grace = durationpb.New(cmp.Or(given.Grace, 30*time.Second))
	return &worker{
		client:          c,
		logger:          c.logger.With("queue", source.GetQueue()),
		source:          source,
		handler:         handler,
		concurrency:     concurrency,
		shutdownTimeout: cmp.Or(given.ShutdownTimeout, 25*time.Second),
		notes:           make(chan note, prefetch),
		live:            make(chan struct{}),
		done:            make(chan struct{}),
		held:            map[string]*task{},
		running:         map[*task]struct{}{},
	}, checkEncodable(source)
}
