"""A small client of the management API, for Leveret or for the RabbitMQ at MANAGEMENT_ADDRESS."""

import base64
import http.client
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar
from urllib.parse import quote

T = TypeVar("T")
PATIENCE_SECONDS = 30


def until(probe: Callable[[], T]) -> T:
    """RabbitMQ's figures lag behind."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def path(*parts: str) -> str:
    return "/".join(quote(part, safe="") for part in parts)


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)

    @property
    def reason(self) -> str:
        return self.json["reason"]


@dataclass
class Api:
    address: str
    credentials: str | None = "guest:guest"

    def as_user(self, credentials: str | None) -> Self:
        return replace(self, credentials=credentials)

    def request(self, method: str, target: str, body: Any = None, **headers: str) -> Response:
        """A target that does not start with a slash is under /api. Bytes go as they are."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers.setdefault("content-type", "application/json")
        if self.credentials:
            headers["authorization"] = (
                f"Basic {base64.b64encode(self.credentials.encode()).decode()}"
            )
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection = http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)
        try:
            connection.request(
                method, target if target[0] == "/" else f"/api/{target}", body, headers
            )
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def status(self, method: str, target: str, body: Any = None, **headers: str) -> int:
        return self.request(method, target, body, **headers).status

    def do(self, method: str, target: str, body: Any = None) -> Any:
        """It must succeed. Returns the reply's JSON, if it has any."""
        response = self.request(method, target, body)
        assert response.status < 300, f"{method} {target}: {response.status} {response.text}"
        return response.json if response.text else None

    def get(self, target: str) -> Any:
        return self.do("GET", target)

    def names(self, target: str) -> list[str]:
        return [item["name"] for item in self.get(target)]

    def declare(self, queue: str, **arguments: Any) -> str:
        """Returns the path of a new durable queue in "/"."""
        arguments = {name.replace("_", "-"): value for name, value in arguments.items()}
        self.do("PUT", path("queues", "/", queue), {"durable": True, "arguments": arguments})
        return path("queues", "/", queue)

    def publish(self, key: str, payload: str = "m", exchange: str = "", **properties: Any) -> bool:
        message = {"routing_key": key, "payload": payload, "payload_encoding": "string"}
        target = path("exchanges", "/", exchange or "amq.default", "publish")
        return self.do("POST", target, message | {"properties": properties})["routed"]

    def take(self, queue: str, ackmode: str = "ack_requeue_false", **more: Any) -> list[Any]:
        wanted = {"count": 100, "ackmode": ackmode, "encoding": "auto"} | more
        return self.do("POST", path("queues", "/", queue, "get"), wanted)

    def add_user(self, name: str, tags: str, pattern: str | None = ".*") -> Self:
        """With no pattern, it has no permission in "/"."""
        self.do("PUT", path("users", name), {"password": "sesame", "tags": tags})
        if pattern is not None:
            rights = dict.fromkeys(["configure", "write", "read"], pattern)
            self.do("PUT", path("permissions", "/", name), rights)
        return self.as_user(f"{name}:sesame")

    def reset(self) -> None:
        """Makes a server that tests share like a new one."""
        for vhost in self.names("vhosts"):
            self.do("DELETE", path("vhosts", vhost))
        for user in set(self.names("users")) - {"guest"}:
            self.do("DELETE", path("users", user))
        self.do("PUT", "vhosts/%2F")
