package leveret

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "leveret/gen/leveret/v1"
)

const (
	maxBatchesInFlight  = 4
	maxUnconfirmedBytes = 32 * mib
	// Messages that cannot share a batch would otherwise cost far more memory than their bytes.
	maxUnconfirmedBatches = 4096
)

// A publisher sends every message of a client over one stream. It has no timer for batching:
// whatever gathers while earlier requests are in flight is the next one.
type publisher struct {
	broker  pb.BrokerClient
	timeout time.Duration
	// A batch shares one timeout, so it takes messages only for this long.
	gathering time.Duration

	mu          sync.Mutex
	sendable    sync.Cond
	batches     []*batch // unconfirmed, oldest first
	bytes       int      // in those
	inFlight    []*batch // unanswered on the current stream, even if they have timed out
	lastFailure error
	isClosed    bool
}

func newPublisher(broker pb.BrokerClient, timeout time.Duration) *publisher {
	p := &publisher{broker: broker, timeout: timeout, gathering: min(timeout/16, time.Second)}
	p.sendable.L = &p.mu
	return p
}

// accept puts a message in a batch, and returns its position there.
func (p *publisher) accept(ctx context.Context, message *pb.Message, allowUnroutable bool) (*batch, int, error) {
	size := proto.Size(message)
	if size > maxWireBytes {
		return nil, 0, &Error{Kind: ErrInvalid, Reason: "BODY_TOO_LARGE", Message: "no server takes a body over 512 MiB"}
	}
	goesAlone := size-len(message.GetBody()) > maxEnvelopeBytes

	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.waitForRoom(ctx); err != nil {
		return nil, 0, err
	}
	var b *batch
	if len(p.batches) > 0 {
		b = p.batches[len(p.batches)-1]
	}
	if b == nil || goesAlone || !b.hasRoomFor(size) || b.allowUnroutable != allowUnroutable || time.Since(b.started) > p.gathering {
		b = newBatch(allowUnroutable)
	}
	before := len(b.encoded)
	if err := b.add(message, size); err != nil {
		return nil, 0, err
	}
	p.bytes += len(b.encoded) - before
	if b.count == 1 {
		b.isSealed = goesAlone
		b.timeout = time.AfterFunc(p.timeout+p.gathering, func() { p.expire(b) })
		p.batches = append(p.batches, b)
		p.sendable.Signal()
	}
	return b, b.count - 1, nil
}

// waitForRoom lets go of the lock while it waits.
func (p *publisher) waitForRoom(ctx context.Context) error {
	var patience <-chan time.Time
	for {
		switch {
		case p.isClosed:
			return errClosed
		case ctx.Err() != nil:
			return ended(ctx, nil)
		case p.bytes < maxUnconfirmedBytes && len(p.batches) < maxUnconfirmedBatches:
			return nil
		case patience == nil:
			patience = time.After(p.timeout)
		}
		oldest := p.batches[0]
		p.mu.Unlock()
		select {
		case <-oldest.done:
		case <-ctx.Done():
		case <-patience:
			p.mu.Lock()
			return p.notStored()
		}
		p.mu.Lock()
	}
}

// flush refuses new messages, and waits for the others.
func (p *publisher) flush() {
	p.mu.Lock()
	p.isClosed = true
	unconfirmed := slices.Clone(p.batches)
	p.mu.Unlock()
	for _, b := range unconfirmed {
		<-b.done
	}
}

// run keeps a stream open while there is something to send, until ctx ends.
func (p *publisher) run(ctx context.Context) {
	var pauses backoff
	for {
		p.mu.Lock()
		next := p.waitForBatch(ctx)
		p.mu.Unlock()
		if next == nil {
			return
		}
		failure := fromStatus(p.stream(ctx, &pauses))
		p.recoverFrom(failure)
		if failure.Kind == ErrUnavailable {
			sleep(ctx, pauses.next())
		}
	}
}

// waitForBatch returns the next batch that may be sent, or nil once ctx ends. It needs the lock.
func (p *publisher) waitForBatch(ctx context.Context) *batch {
	defer context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sendable.Broadcast()
	})()
	for ctx.Err() == nil {
		next := slices.IndexFunc(p.batches, func(b *batch) bool { return !b.isInFlight })
		if next >= 0 && len(p.inFlight) < maxBatchesInFlight {
			return p.batches[next]
		}
		p.sendable.Wait()
	}
	return nil
}

// stream returns why the stream ended.
func (p *publisher) stream(ctx context.Context, pauses *backoff) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := p.broker.PublishStream(ctx)
	if err != nil {
		return err
	}
	sending.Go(func() {
		for {
			// Recv reports why a Send failed.
			if request := p.nextRequest(ctx); request == nil || stream.Send(request) != nil {
				return
			}
		}
	})
	for {
		response, err := stream.Recv()
		if err == nil {
			err = p.confirm(response)
		}
		if err != nil {
			return err
		}
		*pauses = backoff{}
	}
}

func (p *publisher) nextRequest(ctx context.Context) *pb.PublishRequest {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.waitForBatch(ctx)
	if b == nil {
		return nil
	}
	b.isSealed, b.isInFlight = true, true
	p.inFlight = append(p.inFlight, b)
	return b.request()
}

func (p *publisher) confirm(response *pb.PublishResponse) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.inFlight) == 0 || p.inFlight[0].count != len(response.GetIds()) {
		return errStrayAnswer
	}
	p.finish(p.inFlight[0], response, nil)
	p.inFlight = slices.Delete(p.inFlight, 0, 1)
	p.lastFailure = nil
	p.sendable.Signal()
	return nil
}

// recoverFrom readies what a stream left unanswered to be sent again. A refusal fails the oldest,
// and a refused login all.
func (p *publisher) recoverFrom(failure *Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastFailure = failure
	isInDoubt := failure.Reason == "" && failure.Kind == ErrUnavailable || failure.Reason == "OUTCOME_UNKNOWN"
	for _, b := range p.inFlight {
		if !isClosed(b.done) {
			b.isInFlight, b.mayBeStored = false, b.mayBeStored || isInDoubt
		}
	}
	// With nothing in flight, the stream itself was refused.
	refused := slices.Concat(p.inFlight, p.batches)
	p.inFlight = nil
	if failure.Kind == ErrUnavailable {
		return
	}
	if failure.Kind != ErrUnauthenticated {
		refused = refused[:min(len(refused), 1)]
	}
	for _, b := range refused {
		if b.mayBeStored {
			const doubt = "the message may have been stored before the connection broke, and its resend was refused"
			p.finish(b, nil, &Error{Kind: ErrOutcomeUnknown, Message: doubt, cause: failure})
		} else {
			p.finish(b, nil, failure)
		}
	}
}

func (p *publisher) expire(b *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !b.isInFlight && !b.mayBeStored {
		p.finish(b, nil, p.notStored())
		return
	}
	doubt := "the message was not confirmed in " + p.timeout.String() + ", and may have been stored"
	if p.lastFailure != nil {
		// Only as text, so that the error is not also ErrUnavailable, which promises "not stored".
		doubt += "; " + p.lastFailure.Error()
	}
	p.finish(b, nil, &Error{Kind: ErrOutcomeUnknown, Message: doubt})
}

func (p *publisher) notStored() error {
	return &Error{Kind: ErrUnavailable, Message: "the message could not be stored in " + p.timeout.String(), cause: p.lastFailure}
}

// finish gives a batch its outcome, unless it has one. It needs the lock.
func (p *publisher) finish(b *batch, response *pb.PublishResponse, err error) {
	i := slices.Index(p.batches, b)
	if i < 0 {
		return
	}
	p.batches = slices.Delete(p.batches, i, i+1)
	p.bytes -= len(b.encoded)
	b.timeout.Stop()
	b.encoded, b.response, b.err = nil, response, err
	close(b.done)
}
