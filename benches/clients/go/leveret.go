package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"leveret"
	pb "leveret/gen/leveret/v1"
)

type leveretSystem struct{ client *leveret.Client }

func connectLeveret(ctx context.Context, url string) (system, error) {
	client, err := leveret.Connect(url, nil)
	if err != nil {
		return nil, err
	}
	return leveretSystem{client}, client.DeclareQueue(ctx, queue, nil)
}

func (s leveretSystem) enqueue(ctx context.Context, body []byte, count int) error {
	return pipeline(count, func() (*leveret.Pending, error) {
		return s.client.EnqueueAsync(ctx, queue, body, nil), nil
	}, func(pending *leveret.Pending) error {
		_, err := pending.Wait(ctx)
		return err
	})
}

func (s leveretSystem) work(ctx context.Context, count, concurrency, prefetch int) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var handled atomic.Int64
	err := s.client.Work(ctx, queue, func(context.Context, *leveret.Job) ([]byte, error) {
		if handled.Add(1) == int64(count) {
			stop()
		}
		return nil, nil
	}, &leveret.WorkOptions{Concurrency: concurrency, Prefetch: prefetch})
	if err == nil && handled.Load() != int64(count) {
		err = fmt.Errorf("handled %d jobs, not %d", handled.Load(), count)
	}
	return err
}

func (s leveretSystem) length(ctx context.Context) (int, error) {
	counts, err := pb.NewJobsClient(s.client.Conn()).CountJobs(ctx, &pb.CountJobsRequest{Queue: queue})
	return int(counts.GetWaiting() + counts.GetRunning() + counts.GetDelayed() + counts.GetDead()), err
}
