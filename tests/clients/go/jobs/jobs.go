// Package jobs opens the queue that both programs use.
package jobs

import (
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Queue is durable, and refuses messages once it has 1,000.
const Queue = "jobs"

// Open connects to AMQP_URL and declares the queue.
func Open() (*amqp.Connection, *amqp.Channel) {
	connection, err := amqp.Dial(os.Getenv("AMQP_URL"))
	Check(err)
	channel, err := connection.Channel()
	Check(err)
	_, err = channel.QueueDeclare(Queue, true, false, false, false, amqp.Table{
		amqp.QueueMaxLenArg:   1000,
		amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish,
	})
	Check(err)
	return connection, channel
}

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
