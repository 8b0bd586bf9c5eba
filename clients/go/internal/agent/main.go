// Agent turns lines of JSON into calls of the library, for the scenarios in clients/scenarios.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"leveret"
)

type object = map[string]any

type command struct {
	N           int
	Op          string
	Queue       string
	Exchange    string
	Pattern     string
	Body        string
	ID          uint64  `json:",string"`
	MaxLength   *uint64 `json:"max_length"`
	MaxAttempts *uint32 `json:"max_attempts"`
	Messages    []message
	Close       bool
	Concurrency int
	Prefetch    int
	Grace       milliseconds  `json:"grace_ms"`
	Shutdown    *milliseconds `json:"shutdown_ms"`
	Timeout     milliseconds  `json:"timeout_ms"`
}

type milliseconds int64

func (m milliseconds) duration() time.Duration { return time.Duration(m) * time.Millisecond }

type agent struct {
	client *leveret.Client
	output sync.Mutex
}

func main() {
	var options leveret.ConnectOptions
	var err error
	if len(os.Args) > 1 {
		if options.PublishTimeout, err = time.ParseDuration(os.Args[1] + "ms"); err != nil {
			log.Fatal(err)
		}
	}
	a := &agent{}
	if a.client, err = leveret.Connect("", &options); err != nil {
		log.Fatal(err)
	}
	input := json.NewDecoder(bufio.NewReader(os.Stdin))
	input.UseNumber()
	working, stop := context.WithCancel(context.Background())
	for {
		var c command
		if err := input.Decode(&c); err == io.EOF {
			stop()
			return
		} else if err != nil {
			log.Fatal(err)
		}
		ctx := context.Background()
		switch c.Op {
		case "work":
			ctx = working
		case "stop":
			stop()
			working, stop = context.WithCancel(context.Background())
		}
		go func() {
			answer := answerOf(a.do(ctx, c))
			answer["n"] = c.N
			a.write(answer)
		}()
	}
}

func (a *agent) do(ctx context.Context, c command) (any, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout.duration())
		defer cancel()
	}
	job := leveret.Ref{Queue: c.Queue, ID: c.ID}
	switch c.Op {
	case "declare_queue":
		return true, a.client.DeclareQueue(ctx, c.Queue, &leveret.QueueSettings{MaxLength: c.MaxLength, MaxAttempts: c.MaxAttempts})
	case "declare_exchange":
		return true, a.client.DeclareExchange(ctx, c.Exchange, leveret.TopicExchange)
	case "bind":
		return true, a.client.Bind(ctx, c.Exchange, c.Queue, c.Pattern)
	case "publish":
		return a.publish(ctx, c)
	case "work":
		options := &leveret.WorkOptions{Concurrency: c.Concurrency, Prefetch: c.Prefetch, Grace: c.Grace.duration()}
		if c.Shutdown != nil {
			options.ShutdownTimeout = max(c.Shutdown.duration(), time.Nanosecond)
		}
		return true, a.client.Work(ctx, c.Queue, a.handle, options)
	case "stop":
		return true, nil
	case "subscribe":
		_, err := a.client.Subscribe(ctx, c.Exchange, c.Pattern, a.receive, nil)
		return true, err
	case "request":
		reply, err := a.client.Request(ctx, c.Queue, []byte(c.Body), nil)
		return string(reply), err
	case "wait":
		result, err := a.client.Wait(ctx, job)
		return string(result), err
	case "get":
		found, err := a.client.Get(ctx, job)
		return object{"state": strings.ToLower(strings.TrimPrefix(found.GetState().String(), "JOB_STATE_"))}, err
	case "cancel":
		return a.client.Cancel(ctx, job)
	}
	return nil, fmt.Errorf("no such op: %s", c.Op)
}

func (a *agent) write(line object) {
	a.output.Lock()
	defer a.output.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(line); err != nil {
		log.Fatal(err)
	}
}

var kinds = map[leveret.Kind]string{
	leveret.ErrNotFound:        "not_found",
	leveret.ErrInvalid:         "invalid",
	leveret.ErrUnauthenticated: "unauthenticated",
	leveret.ErrDenied:          "denied",
	leveret.ErrQueueFull:       "queue_full",
	leveret.ErrUnavailable:     "unavailable",
	leveret.ErrOutcomeUnknown:  "outcome_unknown",
	leveret.ErrTimeout:         "timeout",
}

func answerOf(value any, err error) object {
	if err == nil {
		return object{"ok": value}
	}
	described := object{"kind": "other", "message": err.Error()}
	var failure *leveret.Error
	if errors.Is(err, leveret.ErrJobFailed) {
		described["kind"] = "job_failed"
	} else if errors.As(err, &failure) {
		described["reason"] = failure.Reason
		if kind, isNamed := kinds[failure.Kind]; isNamed {
			described["kind"] = kind
		}
	}
	return object{"error": described}
}
