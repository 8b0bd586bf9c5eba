// Bench times the Go library, or amqp091-go on a RabbitMQ quorum queue, and prints the seconds.
//
//	bench leveret|peer enqueue|work URL COUNT CONCURRENCY PREFETCH
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"
)

const (
	queue     = "bench"
	bodyBytes = 1024
	// window is how many messages either side may have unconfirmed.
	window = 4000
)

// A system is a client that has connected, and has declared the queue.
type system interface {
	// enqueue returns once every message is confirmed.
	enqueue(ctx context.Context, body []byte, count int) error
	// work returns once it has acked that many jobs, and the server has taken the acks.
	work(ctx context.Context, count, concurrency, prefetch int) error
	// length is how many jobs are left.
	length(ctx context.Context) (int, error)
}

func main() {
	if len(os.Args) != 7 {
		log.Fatal("usage: bench leveret|peer enqueue|work URL COUNT CONCURRENCY PREFETCH")
	}
	elapsed, err := run(os.Args[1], os.Args[2], os.Args[3], positive(os.Args[4]), positive(os.Args[5]), positive(os.Args[6]))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(elapsed.Seconds())
}

func positive(text string) int {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 {
		log.Fatalf("%q is not a positive number", text)
	}
	return number
}

func run(name, phase, url string, count, concurrency, prefetch int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	connect := map[string]func(context.Context, string) (system, error){"leveret": connectLeveret, "peer": connectRabbitMQ}[name]
	if connect == nil {
		return 0, fmt.Errorf("no such system: %s", name)
	}
	s, err := connect(ctx, url)
	if err != nil {
		return 0, err
	}
	body := make([]byte, bodyBytes)
	rand.Read(body)

	start, left := time.Now(), 0
	switch phase {
	case "enqueue":
		err, left = s.enqueue(ctx, body, count), count
	case "work":
		err = s.work(ctx, count, concurrency, prefetch)
	default:
		err = fmt.Errorf("no such phase: %s", phase)
	}
	elapsed := time.Since(start)
	if err != nil {
		return 0, err
	}
	length, err := s.length(ctx)
	if err == nil && length != left {
		err = fmt.Errorf("the queue has %d jobs, not %d", length, left)
	}
	return elapsed, err
}

// pipeline sends count times, and waits for the oldest confirmation whenever the window is full.
func pipeline[Receipt any](count int, send func() (Receipt, error), confirm func(Receipt) error) (err error) {
	var unconfirmed [window]Receipt
	for i := 0; i < count+window && err == nil; i++ {
		if i >= window {
			err = confirm(unconfirmed[i%window])
		}
		if i < count && err == nil {
			unconfirmed[i%window], err = send()
		}
	}
	return err
}
