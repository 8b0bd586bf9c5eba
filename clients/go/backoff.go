package leveret

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
)

// gRPC waits at most 1.2 s to dial again, and a call at most 0.5 s to notice: under 2 s in all.
const maxPause = 500 * time.Millisecond

var reconnecting = grpc.ConnectParams{
	Backoff:           grpcbackoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
	MinConnectTimeout: 10 * time.Second,
}

// A backoff spaces out the tries of one call. Its zero value starts afresh.
type backoff struct{ last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(2*b.last+20*time.Millisecond, maxPause)
	return b.last/2 + rand.N(b.last/2)
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}
