package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"leveret"
)

func (a *agent) handle(ctx context.Context, job *leveret.Job) ([]byte, error) {
	a.write(object{
		"event": "started", "id": fmt.Sprint(job.ID), "queue": job.Queue,
		"body": string(job.Body[:min(len(job.Body), 200)]), "size": len(job.Body),
		"attempt": job.Attempt, "redelivered": job.Redelivered, "group": job.Group,
		"headers": job.Headers, "content_type": job.Properties.ContentType,
		"traceparent": job.Trace.Parent, "tracestate": job.Trace.State,
	})
	verb, argument, _ := strings.Cut(string(job.Body), " ")
	switch verb {
	case "echo":
		return []byte(argument), nil
	case "big":
		size, err := strconv.Atoi(argument)
		return bytes.Repeat([]byte("x"), size), err
	case "fail":
		return nil, errors.New(argument)
	case "panic":
		panic(argument)
	case "fatal":
		return nil, leveret.NoRetry(errors.New(argument))
	case "later":
		wait, err := time.ParseDuration(argument + "ms")
		return nil, leveret.RetryAfter(wait, err)
	case "progress":
		for step := 1; step <= 100; step++ {
			job.Progress(step, 100, fmt.Sprint("step ", step))
		}
		return a.gate(ctx, job, argument)
	case "gate":
		return a.gate(ctx, job, argument)
	case "quit":
		_, _ = a.gate(ctx, job, argument)
		return []byte("quit"), nil
	case "hog":
		for sum := 0; !exists(argument); {
			for i := range 1_000_000 {
				sum += i
			}
		}
		return []byte("hogged"), nil
	case "forward":
		_, err := a.client.Enqueue(ctx, argument, []byte("child"), nil)
		return nil, err
	}
	return nil, nil
}

func (a *agent) receive(ctx context.Context, message *leveret.Job) error {
	_, err := a.handle(ctx, message)
	return err
}

func (a *agent) gate(ctx context.Context, job *leveret.Job, path string) ([]byte, error) {
	for !exists(path) {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			a.write(object{"event": "cancelled", "id": fmt.Sprint(job.ID)})
			return nil, context.Cause(ctx)
		}
	}
	return []byte("opened"), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
