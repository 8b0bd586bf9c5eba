"""grpcurl with no files: everything it knows comes from reflection."""

import json
import subprocess


def grpcurl(server, *arguments, request=None):
    data = [] if request is None else ["-d", json.dumps(request)]
    command = ["grpcurl", "-plaintext", *data, server.grpc, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def call(server, method, **request):
    result = grpcurl(server, method, request=request)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_reflection_lists_the_services_and_describes_them(server):
    services = set(grpcurl(server, "list").stdout.split())
    assert {"leveret.v1.Broker", "leveret.v1.Topology", "grpc.health.v1.Health"} <= services
    assert "rpc PublishStream" in grpcurl(server, "describe", "leveret.v1.Broker").stdout


def test_health_is_serving_once_the_server_is_ready(server):
    for service in ["", "leveret.v1.Broker"]:
        assert call(server, "grpc.health.v1.Health/Check", service=service) == {"status": "SERVING"}


def test_a_message_is_published_pulled_and_acked(server):
    call(server, "leveret.v1.Topology/DeclareQueue", name="jobs")
    message = {"routingKey": "jobs", "body": "aGVsbG8="}
    ids = call(server, "leveret.v1.Broker/Publish", messages=[message])["ids"]
    (delivery,) = call(server, "leveret.v1.Broker/Pull", queue="jobs")["deliveries"]
    assert ([delivery["id"]], delivery["message"]) == (ids, message)
    ack = {"receipt": delivery["receipt"], "ack": {}}
    outcomes = call(server, "leveret.v1.Broker/Settle", settlements=[ack])["outcomes"]
    assert outcomes == ["SETTLE_OUTCOME_APPLIED"]


def test_an_error_shows_its_code_and_its_reason(server):
    result = grpcurl(server, "leveret.v1.Topology/GetQueue", request={"name": "missing"})
    assert result.returncode != 0
    assert "NotFound" in result.stderr
    assert "QUEUE_NOT_FOUND" in result.stderr
