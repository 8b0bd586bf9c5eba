"""The client of Leveret, a durable queue server. `leveret.aio` is the same for asyncio."""

from . import aio
from .client import Client, Worker
from .errors import (
    ClosedError,
    ConflictError,
    DeniedError,
    ExhaustedError,
    InvalidError,
    JobCancelledError,
    JobFailedError,
    LeveretError,
    NoRetry,
    NotFoundError,
    OutcomeUnknownError,
    QueueFullError,
    RetryAfter,
    TimedOutError,
    UnauthenticatedError,
    UnavailableError,
)
from .job import Job, JobInfo, JobRef

__all__ = [
    "Client",
    "ClosedError",
    "ConflictError",
    "DeniedError",
    "ExhaustedError",
    "InvalidError",
    "Job",
    "JobCancelledError",
    "JobFailedError",
    "JobInfo",
    "JobRef",
    "LeveretError",
    "NoRetry",
    "NotFoundError",
    "OutcomeUnknownError",
    "QueueFullError",
    "RetryAfter",
    "TimedOutError",
    "UnauthenticatedError",
    "UnavailableError",
    "Worker",
    "aio",
]
