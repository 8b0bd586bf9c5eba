"""Request and reply, over one ephemeral queue for all of a client's requests."""

import secrets
import threading
from concurrent.futures import Future
from dataclasses import dataclass

import grpc

from ._connection import resolve
from ._consumer import Consumer
from ._outgoing import Outgoing
from ._publisher import Publisher
from ._runners import Threads
from .errors import ClosedError, LeveretError, OutcomeUnknownError
from .job import Job, JobRef
from .v1 import broker_pb2 as pb


@dataclass(slots=True)
class _Request:
    reply: Future[Job]
    unsent: Outgoing | None


class Replies:
    def __init__(self, channel: grpc.Channel, publisher: Publisher) -> None:
        self._publisher = publisher
        self._lock = threading.RLock()
        self._queue = ""
        self._requests: dict[str, _Request] = {}
        source = pb.Subscribe(ephemeral=pb.EphemeralQueue())
        runner = Threads(self._receive, None)
        self.consumer = Consumer(channel, source, runner, {"prefetch": 1000}, self._on_queue)
        self.consumer.ended.add_done_callback(self._on_end)

    def request(self, message: Outgoing) -> Future[Job]:
        """Cancelling the future forgets the request."""
        id, request = secrets.token_urlsafe(12), _Request(Future(), message)
        with self._lock:
            self._requests[id] = request
            request.reply.add_done_callback(lambda _: self._forget(id))
            if self.consumer.ended.done():
                self._on_end(self.consumer.ended)
            elif self._queue:
                self._send(id, request)
        return request.reply

    def _send(self, id: str, request: _Request) -> None:
        def published(outcome: JobRef | LeveretError) -> None:
            if isinstance(outcome, LeveretError):
                resolve(request.reply, outcome)

        if message := request.unsent:
            request.unsent = None
            whole = pb.PublishRequest.FromString(message.request)
            properties = whole.messages[0].properties
            properties.reply_to, properties.correlation_id = self._queue, id
            message.request = whole.SerializeToString()
            self._publisher.add(message, published)

    def _forget(self, id: str) -> None:
        with self._lock:
            del self._requests[id]

    def _receive(self, reply: Job) -> None:
        if request := self._requests.get(reply.properties.correlation_id):
            resolve(request.reply, reply)

    def _on_queue(self, queue: str) -> None:
        with self._lock:
            self._queue = queue
            for id, request in list(self._requests.items()):
                if queue:
                    self._send(id, request)
                elif not request.unsent:
                    lost = "the connection ended, so no reply can come; the request may still run"
                    resolve(request.reply, OutcomeUnknownError(lost))

    def _on_end(self, ended: Future[None]) -> None:
        error = ended.exception()
        if not isinstance(error, LeveretError):
            error = ClosedError("the client is closed")
        with self._lock:
            for request in list(self._requests.values()):
                resolve(request.reply, error)
