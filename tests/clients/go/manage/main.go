// Manage sets a virtual host up through the management API, as a provisioning tool does, uses it
// over AMQP, and prints what the API then says of it.
package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"clients/jobs"
)

const vhost = "shop/eu"

func must[T any](value T, err error) T {
	jobs.Check(err)
	return value
}

func done(response *http.Response, err error) {
	jobs.Check(err)
	jobs.Check(response.Body.Close())
}

func main() {
	api := must(rabbithole.NewClient(os.Args[1], "guest", "guest"))
	provision(api)
	address := must(amqp.ParseURI(os.Getenv("AMQP_URL")))
	address.Username, address.Password, address.Vhost = "ann", "sesame", vhost
	connection := must(amqp.Dial(address.String()))
	closed := connection.NotifyClose(make(chan *amqp.Error, 1))
	channel := must(connection.Channel())
	jobs.Check(channel.Qos(1, 0, false))
	<-must(channel.Consume("orders", "worker", false, false, false, false, nil))

	describe(api)
	done(api.CloseAllConnectionsOfUser("ann"))
	fmt.Println("closed with", (<-closed).Code)

	exported := must(api.ListDefinitions())
	// rabbit-hole's type for these has no user and no virtual host.
	exported.Permissions = nil
	done(api.DeleteVhost(vhost))
	done(api.UploadDefinitions(exported))
	done(api.UpdatePermissionsIn(vhost, "guest", rabbithole.Permissions{Configure: ".*", Write: ".*", Read: ".*"}))
	dismantle(api)
}

func provision(api *rabbithole.Client) {
	done(api.PutVhost(vhost, rabbithole.VhostSettings{Description: "the shop"}))
	done(api.PutUser("ann", rabbithole.UserSettings{Password: "sesame", Tags: []string{"management"}}))
	done(api.UpdatePermissionsIn(vhost, "ann", rabbithole.Permissions{Configure: "", Write: "", Read: ".*"}))
	done(api.DeclareExchange(vhost, "events", rabbithole.ExchangeSettings{Type: "topic", Durable: true}))
	done(api.DeclareQueue(vhost, "orders", rabbithole.QueueSettings{Type: "quorum", Durable: true}))
	done(api.DeclareBinding(vhost, rabbithole.BindingInfo{
		Source: "events", Destination: "orders", DestinationType: "queue", RoutingKey: "order.#",
	}))
	done(api.PutPolicy(vhost, "short", rabbithole.Policy{
		Pattern: "^orders$", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": 5},
	}))
	for range 3 {
		must(api.PublishToExchange(vhost, "events", rabbithole.PublishOptions{
			RoutingKey: "order.new", Payload: "hello", PayloadEncoding: "string", Properties: map[string]any{},
		}))
	}
}

func describe(api *rabbithole.Client) {
	queue := must(api.GetQueue(vhost, "orders"))
	fmt.Println("queue", queue.Type, queue.Policy, queue.MessagesReady, queue.MessagesUnacknowledged,
		queue.MessageStats.Publish, (*queue.ConsumerDetails)[0].ConsumerTag)
	page := must(api.PagedListQueuesWithParametersIn(vhost, url.Values{"page": {"1"}}))
	fmt.Println("queues", len(must(api.ListQueues())), page.TotalCount)
	fmt.Println("exchange", must(api.GetExchange(vhost, "events")).Type, len(must(api.ListExchangesIn(vhost))))
	fmt.Println("bindings", len(must(api.ListQueueBindings(vhost, "orders"))), len(must(api.ListBindings())))
	connection := must(api.GetConnection(must(api.ListConnectionsOfUser("ann"))[0].Name))
	fmt.Println("connection", connection.User, connection.Vhost, connection.Channels, len(must(api.ListConnections())))
	fmt.Println("channel", must(api.GetChannel(must(api.ListChannels())[0].Name)).PrefetchCount)
	fmt.Println("consumer", must(api.ListConsumersIn(vhost))[0].Queue.Name)
	overview := must(api.Overview())
	fmt.Println("overview", overview.QueueTotals.Messages, overview.ObjectTotals.Consumers)
	fmt.Println("node", must(api.GetNode(must(api.ListNodes())[0].Name)).IsRunning)
	fmt.Println("vhost", must(api.GetVhost(vhost)).Description, len(must(api.ListVhosts())))
	fmt.Println("user", must(api.Whoami()).Name, must(api.GetUser("ann")).Tags, len(must(api.ListUsers())))
	fmt.Println("permission", must(api.GetPermissionsIn(vhost, "ann")).Read, len(must(api.ListPermissionsOf("ann"))))
	fmt.Println("policy", must(api.GetPolicy(vhost, "short")).Definition, len(must(api.ListPolicies())))
	alarms, missing := must(api.HealthCheckAlarms()), must(api.HealthCheckPortListener(1))
	fmt.Println("health", alarms.Ok(), missing.Ok())
}

func dismantle(api *rabbithole.Client) {
	done(api.DeleteBinding(vhost, must(api.ListQueueBindingsBetween(vhost, "events", "orders"))[0]))
	done(api.DeletePolicy(vhost, "short"))
	done(api.PurgeQueue(vhost, "orders"))
	done(api.DeleteQueue(vhost, "orders", rabbithole.QueueDeleteOptions{IfEmpty: true}))
	done(api.DeleteExchange(vhost, "events"))
	done(api.ClearPermissionsIn(vhost, "guest"))
	done(api.DeleteUser("ann"))
	_, err := api.GetQueue(vhost, "orders")
	fmt.Println("then", err.(rabbithole.ErrorResponse).StatusCode)
}
