package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"leveret"
)

type message struct {
	Queue           string
	Exchange        string
	RoutingKey      string `json:"routing_key"`
	Body            string
	Pad             int
	Headers         leveret.Headers
	ContentType     string `json:"content_type"`
	Traceparent     string
	Tracestate      string
	Delay           milliseconds `json:"delay_ms"`
	TimeLimit       milliseconds `json:"time_limit_ms"`
	MaxAttempts     int          `json:"max_attempts"`
	Group           string
	UniqueKey       string `json:"unique_key"`
	IdempotencyKey  string `json:"idempotency_key"`
	KeepOutcome     bool   `json:"keep_outcome"`
	AllowUnroutable bool   `json:"allow_unroutable"`
}

func (a *agent) publish(ctx context.Context, c command) (_ []object, err error) {
	var pending []*leveret.Pending
	for _, m := range c.Messages {
		for name, value := range m.Headers {
			if number, ok := value.(json.Number); ok {
				if m.Headers[name], err = number.Int64(); err != nil {
					return nil, err
				}
			}
		}
		body := []byte(m.Body + strings.Repeat("x", m.Pad))
		if m.Exchange == "" {
			pending = append(pending, a.client.EnqueueAsync(ctx, m.Queue, body, m.options()))
		} else {
			pending = append(pending, a.client.PublishAsync(ctx, m.Exchange, m.RoutingKey, body, m.options()))
		}
	}
	if c.Close {
		err = a.client.Close()
	}
	answers := []object{}
	for _, p := range pending {
		job, err := p.Wait(ctx)
		answers = append(answers, answerOf(object{"queue": job.Queue, "id": fmt.Sprint(job.ID), "duplicate": job.Duplicate}, err))
	}
	return answers, err
}

func (m message) options() *leveret.Options {
	return &leveret.Options{
		Headers:         m.Headers,
		Properties:      &leveret.Properties{ContentType: m.ContentType},
		Trace:           leveret.Trace{Parent: m.Traceparent, State: m.Tracestate},
		Delay:           m.Delay.duration(),
		TimeLimit:       m.TimeLimit.duration(),
		MaxAttempts:     m.MaxAttempts,
		Group:           m.Group,
		UniqueKey:       m.UniqueKey,
		IdempotencyKey:  m.IdempotencyKey,
		KeepOutcome:     m.KeepOutcome,
		AllowUnroutable: m.AllowUnroutable,
	}
}
