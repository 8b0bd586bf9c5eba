package leveret

import (
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "leveret/gen/leveret/v1"
)

// connect opens a stream that takes over the held jobs, and whatever the last one left unanswered.
func (w *worker) connect(pause time.Duration) {
	var unsettled, settled []*task
	for _, t := range w.held {
		if t.verdict == nil {
			unsettled = append(unsettled, t)
		} else {
			settled = append(settled, t)
		}
	}
	// A verdict counts without a resume too, so those are the ones to leave out.
	resumed := append(unsettled, settled...)[:min(len(w.held), maxReceipts)]
	subscribe := proto.CloneOf(w.source)
	for _, t := range resumed {
		subscribe.Resume = append(subscribe.Resume, t.receipt)
	}
	next := openLink(pb.NewBrokerClient(w.client.conn), subscribe, pause)
	next.resumed = resumed
	if last := w.link; last != nil {
		next.unsent = slices.Concat(append(last.unanswered, last.unsent)...)
		next.unsent = slices.DeleteFunc(next.unsent, func(e entry) bool { return !e.task.isHeld })
	}
	w.link = next
}

func (w *worker) linkEnded() {
	last := w.link
	last.cancel()
	if last.isClosing && last.err == io.EOF {
		w.enter(stopped)
		return
	}
	failure := fromStatus(last.err)
	if failure.Kind != ErrUnavailable || w.endsWithStream && last.isLive {
		w.err = failure
		for _, t := range w.held {
			w.stop(t, ErrLeaseLost)
		}
		w.enter(cancelling)
		return
	}
	if w.retrying.Swap(failure) == nil {
		w.logger.Warn("leveret: cannot consume, and will keep trying", "error", failure)
	}
	if w.isSubscriber() {
		// The queue went with its stream. Nobody else will get these messages, so they still run.
		for _, t := range w.held {
			w.forget(t)
		}
	}
	w.connect(w.pauses.next())
}

func (w *worker) receive(response *pb.ConsumeResponse) {
	if subscribed := response.GetSubscribed(); subscribed != nil {
		w.subscribed(subscribed)
	}
	for _, delivery := range response.GetDeliveries() {
		t := &task{worker: w, receipt: delivery.GetReceipt(), delivery: delivery, isHeld: true}
		w.held[string(t.receipt)] = t
		w.waiting = append(w.waiting, t)
	}
	if settled := response.GetSettled(); settled != nil && len(w.link.unanswered) > 0 {
		w.answered(settled.GetOutcomes())
	}
	for _, stop := range response.GetStops() {
		switch t := w.held[string(stop.GetReceipt())]; {
		case t == nil:
		case stop.GetReason() == pb.StopReason_STOP_REASON_TIMED_OUT:
			w.stop(t, ErrTimeLimit)
		default:
			w.stop(t, ErrCancelled)
		}
	}
}

func (w *worker) subscribed(answer *pb.Subscribed) {
	w.link.isLive, w.queue = true, answer.GetQueue()
	for i, outcome := range answer.GetResumed()[:min(len(answer.GetResumed()), len(w.link.resumed))] {
		w.heed(w.link.resumed[i], outcome)
	}
	w.link.resumed = nil
	// A stream that subscribes, and then breaks on the same settlement each time, keeps its backoff.
	if len(w.link.unsent) == 0 {
		w.pauses = backoff{}
	}
	if w.retrying.Swap(nil) != nil {
		w.logger.Info("leveret: consuming again")
	}
	if !isClosed(w.live) {
		close(w.live)
	}
}

func (w *worker) answered(outcomes []pb.SettleOutcome) {
	entries := w.link.unanswered[0]
	w.link.unanswered = slices.Delete(w.link.unanswered, 0, 1)
	w.pauses = backoff{}
	for i, e := range entries[:min(len(entries), len(outcomes))] {
		switch {
		case e.settlement != e.task.verdict:
			e.task.isReporting = false
			w.heed(e.task, outcomes[i])
			w.sendReport(e.task)
		case outcomes[i] == pb.SettleOutcome_SETTLE_OUTCOME_DISK_FULL:
			w.postpone(e)
		default:
			w.forget(e.task)
		}
	}
}

func (w *worker) postpone(e entry) {
	if len(w.postponed) == 0 {
		w.postponeEnd = time.After(time.Second)
	}
	w.postponed = append(w.postponed, e)
}

// heed acts on the outcome of a resume or of a progress report.
func (w *worker) heed(t *task, outcome pb.SettleOutcome) {
	switch outcome {
	case pb.SettleOutcome_SETTLE_OUTCOME_APPLIED, pb.SettleOutcome_SETTLE_OUTCOME_DISK_FULL:
	case pb.SettleOutcome_SETTLE_OUTCOME_CANCELLED:
		w.stop(t, ErrCancelled)
	default:
		w.stop(t, ErrLeaseLost)
	}
}
