"""The keyword arguments of a client's methods. The .proto files describe each in full."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias, TypedDict

Seconds: TypeAlias = float | timedelta
Body: TypeAlias = bytes | bytearray | memoryview | str | Mapping[str, Any] | Sequence[Any] | float
"""Bytes go as they are, text as UTF-8, and anything else as JSON."""
Headers: TypeAlias = Mapping[str, Any]
"""Each value is None, a bool, int, float, str, bytes or datetime, or a list or dict of those."""
ExchangeType: TypeAlias = Literal["direct", "fanout", "topic", "headers"]


class MessageOptions(TypedDict, total=False):
    """None is the same as leaving an option out."""

    headers: Headers | None
    traceparent: str | None
    tracestate: str | None
    allow_unroutable: bool | None
    # How it runs as a job.
    delay: Seconds | None
    run_at: datetime | None
    group: str | None
    unique_key: str | None
    replace: bool | None
    idempotency_key: str | None
    keep_outcome: bool | None
    time_limit: Seconds | None
    max_attempts: int | None
    # Its properties.
    content_type: str | None
    content_encoding: str | None
    correlation_id: str | None
    reply_to: str | None
    message_id: str | None
    timestamp: datetime | None
    type: str | None
    user_id: str | None
    app_id: str | None
    priority: int | None
    expiration: Seconds | None
    delivery_mode: int | None
    cluster_id: str | None


class WorkOptions(TypedDict, total=False):
    concurrency: int
    """How many jobs run at once. Default: 1."""
    prefetch: int
    """How many jobs are held, running or not. Default: the concurrency."""
    grace: Seconds
    """How long jobs stay held while the worker is cut off. Default: 30 seconds."""
    shutdown_timeout: Seconds
    """How long a stop waits for running jobs, before it cancels them. Default: 25 seconds."""


class QueueOptions(TypedDict, total=False):
    durable: bool
    exclusive: bool
    auto_delete: bool
    lease: Seconds
    message_ttl: Seconds
    expires: Seconds
    max_length: int
    max_bytes: int
    overflow: Literal["reject_publish", "reject_publish_dlx", "drop_head"]
    dead_letter_exchange: str
    dead_letter_routing_key: str
    max_priority: int
    single_active_consumer: bool
    max_attempts: int
    backoff: Seconds
    max_backoff: Seconds
    time_limit: Seconds
    max_running: int
    max_running_per_group: int
    rate: tuple[int, Seconds]
    """At most this many jobs start in each such period."""
    paused: bool
    deduplicate: bool
    result_ttl: Seconds


class ExchangeOptions(TypedDict, total=False):
    durable: bool
    auto_delete: bool
    internal: bool
    alternate_exchange: str
    delays: bool
