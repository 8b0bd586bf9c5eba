package leveret

import (
	"context"
	"sync/atomic"
	"time"

	pb "leveret/gen/leveret/v1"
)

const (
	maxSettlesInFlight = 8
	// The server's limit on settlements or receipts in a request.
	maxReceipts = 10_000
	// With one more settlement, still well under the server's 1 MiB.
	maxSettleBytes = 768 * kib
)

// A link is one try at a Consume stream, as channels.
type link struct {
	// requests has room for all that may be unanswered, so a send to it never waits.
	requests chan *pb.ConsumeRequest
	// responses is closed at the stream's end, after err is set.
	responses chan *pb.ConsumeResponse
	err       error
	cancel    context.CancelFunc
	// isOpen means that the server may have subscribed it, and dealt it jobs.
	isOpen atomic.Bool

	// The rest belongs to the worker's goroutine.
	resumed    []*task
	unsent     []entry
	unanswered [][]entry
	isLive     bool
	isPaused   bool
	isClosing  bool
}

// An entry is a settlement or a progress report, with the task that it is for.
type entry struct {
	task       *task
	settlement *pb.Settlement
}

func openLink(broker pb.BrokerClient, subscribe *pb.Subscribe, pause time.Duration) *link {
	const otherRequests = 3 // subscribe, flow and close
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{
		requests:  make(chan *pb.ConsumeRequest, maxSettlesInFlight+otherRequests),
		responses: make(chan *pb.ConsumeResponse, maxSettlesInFlight),
		cancel:    cancel,
	}
	l.requests <- &pb.ConsumeRequest{Request: &pb.ConsumeRequest_Subscribe{Subscribe: subscribe}}
	go func() {
		defer close(l.responses)
		sleep(ctx, pause)
		l.err = l.stream(ctx, broker)
	}()
	return l
}

func (l *link) stream(ctx context.Context, broker pb.BrokerClient) error {
	stream, err := broker.Consume(ctx)
	if err != nil {
		return err
	}
	l.isOpen.Store(true)
	go func() {
		for {
			select {
			case request := <-l.requests:
				_ = stream.Send(request) // Recv reports why it failed.
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case l.responses <- response:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// flush sends what has gathered, as far as there is room in flight.
func (l *link) flush() {
	for l.isLive && !l.isClosing && len(l.unsent) > 0 && len(l.unanswered) < maxSettlesInFlight {
		settlements, size := make([]*pb.Settlement, 0, min(len(l.unsent), maxReceipts)), 0
		for len(settlements) < cap(settlements) && size < maxSettleBytes {
			next := l.unsent[len(settlements)].settlement
			settlements, size = append(settlements, next), size+sizeBound(next)
		}
		l.unanswered, l.unsent = append(l.unanswered, l.unsent[:len(settlements)]), l.unsent[len(settlements):]
		l.requests <- &pb.ConsumeRequest{Request: &pb.ConsumeRequest_Settle{Settle: &pb.SettleRequest{Settlements: settlements}}}
	}
}

// sizeBound is never under a settlement's size on the wire, and is far quicker to find.
func sizeBound(s *pb.Settlement) int {
	const framing = 48
	return framing + len(s.GetReceipt()) + len(s.GetAck().GetResult()) + len(s.GetFail().GetReason()) + len(s.GetProgress().GetText())
}

// pause asks for no more deliveries.
func (l *link) pause() {
	if !l.isPaused {
		l.isPaused = true
		l.requests <- &pb.ConsumeRequest{Request: &pb.ConsumeRequest_Flow{Flow: &pb.Flow{}}}
	}
}

// close gives back whatever the stream holds, once all settlements have gone ahead.
func (l *link) close() {
	if l.isLive && !l.isClosing && len(l.unsent) == 0 {
		l.isClosing = true
		l.requests <- &pb.ConsumeRequest{Request: &pb.ConsumeRequest_Close{Close: &pb.Close{}}}
	}
}
