module bench

go 1.25.0

require (
	github.com/rabbitmq/amqp091-go v1.17.0
	leveret v0.0.0
)

require (
	golang.org/x/net v0.57.0 // indirect
	golang.org/x/sys v0.47.0 // indirect
	golang.org/x/text v0.40.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260706201446-f0a921348800 // indirect
	google.golang.org/grpc v1.84.1 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace leveret => ../../../clients/go
