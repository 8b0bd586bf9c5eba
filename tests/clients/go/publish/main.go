// Publish sends each line of input with the given routing key, all before the first wait for a
// confirm, and prints what became of each.
package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"clients/jobs"
)

func main() {
	input, err := io.ReadAll(os.Stdin)
	jobs.Check(err)
	bodies := strings.Split(string(input), "\n")

	connection, channel := jobs.Open()
	jobs.Check(channel.Confirm(false))
	returns := channel.NotifyReturn(make(chan amqp.Return, len(bodies)))

	confirms := make([]*amqp.DeferredConfirmation, len(bodies))
	for number, body := range bodies {
		message := amqp.Publishing{
			DeliveryMode: amqp.Persistent,
			ContentType:  "text/plain",
			MessageId:    strconv.Itoa(number),
			Headers:      amqp.Table{"number": number, "urgent": true, "tags": []any{"a", 1.5}},
			Body:         []byte(body),
		}
		confirms[number], err = channel.PublishWithDeferredConfirm("", os.Args[1], true, false, message)
		jobs.Check(err)
	}

	returned := map[string]string{}
	for number, confirm := range confirms {
		acked := confirm.Wait()
		// A message's return comes before its confirm.
		for len(returns) > 0 {
			message := <-returns
			returned[message.MessageId] = fmt.Sprint(message.ReplyCode, " ", message.ReplyText)
		}
		if reason, found := returned[strconv.Itoa(number)]; !acked {
			fmt.Println("refused")
		} else if found {
			fmt.Println("returned", reason)
		} else {
			fmt.Println("confirmed")
		}
	}
	jobs.Check(connection.Close())
}
