package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

const consumerTag = "bench"

type rabbitMQ struct {
	connection *amqp.Connection
	channel    *amqp.Channel
}

func connectRabbitMQ(ctx context.Context, url string) (system, error) {
	connection, err := amqp.Dial(url)
	if err != nil {
		return nil, err
	}
	channel, err := connection.Channel()
	if err != nil {
		return nil, err
	}
	s := rabbitMQ{connection, channel}
	_, err = s.length(ctx)
	return s, errors.Join(err, channel.Confirm(false))
}

func (s rabbitMQ) enqueue(ctx context.Context, body []byte, count int) error {
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}
	return pipeline(count, func() (*amqp.DeferredConfirmation, error) {
		return s.channel.PublishWithDeferredConfirm("", queue, false, false, message)
	}, func(confirmation *amqp.DeferredConfirmation) error {
		isAcked, err := confirmation.WaitContext(ctx)
		if err == nil && !isAcked {
			err = errors.New("a message was nacked")
		}
		return err
	})
}

func (s rabbitMQ) work(ctx context.Context, count, concurrency, prefetch int) error {
	if err := s.channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := s.channel.Consume(queue, consumerTag, false, false, false, false, nil)
	if err != nil {
		return err
	}
	var handled atomic.Int64
	ended := make(chan error, concurrency+1)
	for range concurrency {
		go func() {
			for delivery := range deliveries {
				if err := delivery.Ack(false); err != nil || handled.Add(1) == int64(count) {
					ended <- err
					return
				}
			}
			ended <- errors.New("the channel closed")
		}()
	}
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = fmt.Errorf("handled %d jobs, not %d", handled.Load(), count)
	}
	// An ack has no answer, and the server's channel may hold some back. A cancel sends them on.
	return errors.Join(err, s.channel.Cancel(consumerTag, false), s.channel.Close())
}

// length also declares the queue.
func (s rabbitMQ) length(context.Context) (int, error) {
	channel, err := s.connection.Channel()
	if err != nil {
		return 0, err
	}
	declared, err := channel.QueueDeclare(queue, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	return declared.Messages, errors.Join(err, channel.Close())
}
