package leveret

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	pb "leveret/gen/leveret/v1"
)

// With the default shutdown timeout, these keep a shutdown within the 30 s that orchestrators allow.
const (
	cancelPatience = time.Second
	closePatience  = 3 * time.Second
)

type phase int

const (
	working    phase = iota
	draining         // running jobs may finish
	cancelling       // their contexts have ended
	closing          // the stream gives back the rest
	stopped
)

// A worker is one goroutine that owns the state of a consumer. Handlers and the stream talk to it
// over channels, so it stays responsive whatever they do.
type worker struct {
	client          *Client
	logger          *slog.Logger
	source          *pb.Subscribe
	handler         Handler
	concurrency     int
	shutdownTimeout time.Duration
	endsWithStream  bool

	notes    chan note
	live     chan struct{} // closed when it first subscribes
	done     chan struct{}
	retrying atomic.Pointer[Error] // why it is not subscribed

	values   context.Context
	link     *link
	pauses   backoff
	queue    string
	held     map[string]*task // by receipt, until the server confirms their verdicts
	waiting  []*task
	running  map[*task]struct{}
	phase    phase
	phaseEnd <-chan time.Time
	err      error

	postponed   []entry // verdicts that the disk had no room for
	postponeEnd <-chan time.Time
}

func (w *worker) run(ctx context.Context) error {
	defer close(w.done)
	defer func() { w.link.cancel() }()
	w.values = WithTrace(context.WithoutCancel(ctx), Trace{})
	w.connect(0)
	for stop := ctx.Done(); w.phase != stopped; w.advance() {
		responses := w.link.responses
		if w.err != nil {
			responses = nil
		}
		select {
		case response, ok := <-responses:
			if ok {
				w.receive(response)
			} else {
				w.linkEnded()
			}
		case first := <-w.notes:
			w.takeNote(first)
			for range len(w.notes) {
				w.takeNote(<-w.notes)
			}
		case <-w.postponeEnd:
			w.link.unsent, w.postponed = append(w.link.unsent, w.postponed...), nil
		case <-stop:
			stop = nil
			w.enter(draining)
		case <-w.phaseEnd:
			w.enter(w.phase + 1)
		}
	}
	if w.hasUnconfirmedOutcomes() {
		w.logger.Warn("leveret: the worker stopped before the server confirmed its last jobs, so they may run again")
	}
	return w.err
}

func (w *worker) isSubscriber() bool { return w.source.GetEphemeral() != nil }

// advance does whatever the last event has made possible.
func (w *worker) advance() {
	if w.phase == working {
		w.startJobs()
		w.link.flush()
		return
	}
	w.link.pause()
	for _, t := range w.waiting {
		w.release(t)
	}
	w.waiting = nil
	w.link.flush()
	if len(w.running) == 0 && !w.hasUnconfirmedOutcomes() {
		w.enter(closing)
	}
	if w.phase == closing {
		w.link.close()
		if w.err != nil || len(w.held) == 0 && !w.link.isOpen.Load() {
			w.enter(stopped)
		}
	}
}

func (w *worker) enter(next phase) {
	if next <= w.phase {
		return
	}
	w.phase = next
	switch next {
	case draining:
		if len(w.running) > 0 && !w.isSubscriber() {
			w.logger.Info("leveret: stopping once the running jobs finish", "running", len(w.running), "timeout", w.shutdownTimeout)
		}
		w.phaseEnd = time.After(w.shutdownTimeout)
	case cancelling:
		for t := range w.running {
			t.cancel(ErrShutdown)
		}
		w.phaseEnd = time.After(cancelPatience)
	case closing:
		w.phaseEnd = time.After(closePatience)
	}
}

func (w *worker) hasUnconfirmedOutcomes() bool {
	for _, t := range w.held {
		if t.verdict != nil && t.verdict.GetRelease() == nil {
			return true
		}
	}
	return false
}

// startJobs starts none while the stream is down, since another worker may have them by now.
func (w *worker) startJobs() {
	for w.link.isLive && len(w.waiting) > 0 && len(w.running) < w.concurrency {
		t := w.waiting[0]
		w.waiting[0], w.waiting = nil, w.waiting[1:]
		if t.delivery == nil {
			continue
		}
		job := newJob(t, w.queue)
		ctx := w.values
		if job.Trace != (Trace{}) {
			ctx = WithTrace(ctx, job.Trace)
		}
		ctx, t.cancel = context.WithCancelCause(ctx)
		t.delivery = nil
		w.running[t] = struct{}{}
		go t.run(ctx, job)
	}
}

func (w *worker) takeNote(n note) {
	t := n.task
	if n.verdict == nil {
		w.sendReport(t)
		return
	}
	delete(w.running, t)
	t.cancel(nil)
	// Its last report has no later chance.
	t.isReporting = false
	w.sendReport(t)
	if w.phase >= cancelling {
		// Even if it returned: it may have done so early, because it was told to stop.
		w.release(t)
	} else {
		w.settle(t, n.verdict)
	}
}

func (w *worker) sendReport(t *task) {
	if !t.isHeld || t.isReporting || t.verdict != nil {
		return
	}
	if progress := t.latest.Swap(nil); progress != nil {
		t.isReporting = true
		report := &pb.Settlement{Receipt: t.receipt, Action: &pb.Settlement_Progress{Progress: progress}}
		w.link.unsent = append(w.link.unsent, entry{t, report})
	}
}

func (w *worker) settle(t *task, verdict *pb.Settlement) {
	if t.isHeld && t.verdict == nil {
		t.verdict, t.delivery = verdict, nil
		w.link.unsent = append(w.link.unsent, entry{t, verdict})
	}
}

func (w *worker) release(t *task) {
	w.settle(t, &pb.Settlement{Receipt: t.receipt, Action: &pb.Settlement_Release{Release: &pb.Release{}}})
}

// stop cancels a job's handler, or keeps it from starting. Unless its lease is lost, the job
// keeps its place in the prefetch until it is settled.
func (w *worker) stop(t *task, cause Kind) {
	if t.cancel != nil {
		t.cancel(cause)
	}
	if cause == ErrLeaseLost {
		t.delivery = nil
		w.forget(t)
	} else if t.cancel == nil {
		w.release(t)
	}
}

func (w *worker) forget(t *task) {
	t.isHeld = false
	delete(w.held, string(t.receipt))
}
