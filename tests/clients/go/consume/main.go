// Consume prints the given number of messages as JSON, and acks each.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strconv"

	"clients/jobs"
)

func main() {
	count, err := strconv.Atoi(os.Args[1])
	jobs.Check(err)

	connection, channel := jobs.Open()
	jobs.Check(channel.Qos(10, 0, false))
	deliveries, err := channel.Consume(jobs.Queue, "", false, false, false, false, nil)
	jobs.Check(err)

	output := json.NewEncoder(os.Stdout)
	for range count {
		delivery, open := <-deliveries
		if !open {
			log.Fatal("the server ended the consumer")
		}
		jobs.Check(output.Encode(map[string]any{
			"id":      delivery.MessageId,
			"type":    delivery.ContentType,
			"headers": delivery.Headers,
			"body":    string(delivery.Body),
		}))
		jobs.Check(delivery.Ack(false))
	}
	jobs.Check(channel.Close())
	jobs.Check(connection.Close())
}
