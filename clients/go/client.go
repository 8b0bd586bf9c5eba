// Package leveret is the Go client of Leveret, a durable queue server.
//
// [Connect] makes a [Client]. [Client.Enqueue] adds a job to a queue, and [Client.Work] runs a
// function on each. Wherever a pointer to options is taken, nil means the defaults.
package leveret

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	pb "leveret/gen/leveret/v1"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// maxWireBytes has room for the largest body that a server can be set to take.
	maxWireBytes      = 513 * mib
	streamWindowBytes = 8 * mib
	socketBufferBytes = 256 * kib
)

// ConnectOptions are what a URL does not say.
type ConnectOptions struct {
	// TLS takes the place of LEVERET_CA_CERT, LEVERET_CLIENT_CERT and LEVERET_CLIENT_KEY.
	TLS *tls.Config
	// PublishTimeout is how long a message is sent again for. The default is 2 minutes. Past the
	// server's idempotency window, 5 minutes by default, a resend could store it twice.
	PublishTimeout time.Duration
	// Logger hears of lost connections and panics. The default is [slog.Default].
	Logger *slog.Logger
	// DialOptions are applied after the library's own.
	DialOptions []grpc.DialOption
}

// A Client is one connection to a server, which it renews as needed. Goroutines can share it.
type Client struct {
	conn      *grpc.ClientConn
	logger    *slog.Logger
	publisher *publisher
	replies   replies

	// Workers stop first, since their handlers may use the rest until they return.
	working     context.Context
	stopWorking context.CancelFunc
	workers     sync.WaitGroup
	joining     sync.Mutex // orders workers.Add before workers.Wait
	open        context.Context
	shut        context.CancelFunc
	closeOnce   func() error
}

// Connect makes a client for http[s]://[user[:password]@]host:port[/vhost]. An empty URL means
// $LEVERET_URL, or else http://127.0.0.1:50051. The connection is made by the first call.
func Connect(url string, options *ConnectOptions) (*Client, error) {
	given := orZero(options)
	if given.PublishTimeout < 0 {
		return nil, invalid("the publish timeout is negative")
	}
	server, err := parseURL(cmp.Or(url, os.Getenv("LEVERET_URL"), defaultURL))
	if err != nil {
		return nil, err
	}
	login, err := server.login()
	if err != nil {
		return nil, err
	}
	transport, err := server.transport(given.TLS)
	if err != nil {
		return nil, err
	}
	// The DNS resolver would keep an old address for 30 s. This way, each attempt looks it up.
	conn, err := grpc.NewClient("passthrough:///"+server.hostPort, append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(login),
		grpc.WithConnectParams(reconnecting),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 15 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxWireBytes)),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(32 * streamWindowBytes),
		grpc.WithReadBufferSize(socketBufferBytes),
		grpc.WithWriteBufferSize(socketBufferBytes),
	}, given.DialOptions...)...)
	if err != nil {
		return nil, invalid("%v", err)
	}
	c := &Client{conn: conn, logger: cmp.Or(given.Logger, slog.Default())}
	if other := server.otherProtocol(); other != "" {
		c.logger.Warn("leveret: the URL has the usual port for " + other + "; this client needs the gRPC port, usually 50051")
	}
	c.working, c.stopWorking = context.WithCancel(context.Background())
	c.open, c.shut = context.WithCancel(context.Background())
	c.closeOnce = sync.OnceValue(c.close)
	c.publisher = newPublisher(pb.NewBrokerClient(conn), cmp.Or(given.PublishTimeout, 2*time.Minute))
	go c.publisher.run(c.open)
	return c, nil
}

// Conn gives the generated API the client's credentials and virtual host, as in
// leveretv1.NewJobsClient(client.Conn()). Such calls are not retried.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Close shuts the client's workers and subscriptions down gracefully, waits until every message
// that it has accepted is stored or has failed, and disconnects.
func (c *Client) Close() error { return c.closeOnce() }

func (c *Client) close() error {
	c.joining.Lock()
	c.stopWorking()
	c.joining.Unlock()
	c.workers.Wait()
	c.publisher.flush()
	c.shut()
	return c.conn.Close()
}

// addWorker has Close wait for a call of c.workers.Done.
func (c *Client) addWorker() error {
	c.joining.Lock()
	defer c.joining.Unlock()
	if c.working.Err() != nil {
		return errClosed
	}
	c.workers.Add(1)
	return nil
}

func orZero[T any](options *T) (value T) {
	if options != nil {
		value = *options
	}
	return value
}
