"""What the library raises, and what a handler can raise to choose its job's fate."""

from datetime import timedelta

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status


class LeveretError(Exception):
    """`reason` is the server's stable name for the error, or empty if the server gave none."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class NotFoundError(LeveretError):
    """There is no such queue, exchange, virtual host or job, or no queue takes the message."""


class InvalidError(LeveretError, ValueError):
    """A value is malformed, or over a limit."""


class ConflictError(LeveretError):
    """It exists in another form, or belongs to someone else."""


class QueueFullError(LeveretError):
    """The queue is at its length limit."""


class ExhaustedError(LeveretError):
    """The server is out of something, such as disk space."""


class UnauthenticatedError(LeveretError):
    """The login was refused."""


class DeniedError(LeveretError):
    """The user lacks a right."""


class UnavailableError(LeveretError):
    """The server could not be reached in time. A message was not stored."""


class OutcomeUnknownError(LeveretError):
    """The connection was lost, and the message may or may not have been stored."""


class TimedOutError(LeveretError, TimeoutError):
    """No result or reply came in time."""


class ClosedError(LeveretError):
    """The client is closed, or belongs to another process."""


class JobFailedError(LeveretError):
    """The job that was waited for did not complete. `errors` has its failures, oldest first."""

    def __init__(self, message: str, state: str = "", errors: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.state = state
        self.errors = errors


class JobCancelledError(LeveretError):
    """Raised by `Job.raise_if_cancelled`."""


class NoRetry(Exception):
    """Raise it in a handler to fail the job for good."""


class RetryAfter(Exception):
    """Raise it in a handler to fail this attempt, and choose the wait before the next."""

    def __init__(self, delay: float | timedelta, message: str = "") -> None:
        self.delay = delay if isinstance(delay, timedelta) else timedelta(seconds=delay)
        super().__init__(message or f"to be tried again after {self.delay}")


_Code = grpc.StatusCode
_KINDS: dict[grpc.StatusCode, type[LeveretError]] = {
    _Code.NOT_FOUND: NotFoundError,
    _Code.INVALID_ARGUMENT: InvalidError,
    _Code.FAILED_PRECONDITION: ConflictError,
    _Code.ALREADY_EXISTS: ConflictError,
    _Code.RESOURCE_EXHAUSTED: ExhaustedError,
    _Code.UNAUTHENTICATED: UnauthenticatedError,
    _Code.PERMISSION_DENIED: DeniedError,
    # A broken connection shows as any of these, so each is worth another try.
    _Code.UNAVAILABLE: UnavailableError,
    _Code.UNKNOWN: UnavailableError,
    _Code.INTERNAL: UnavailableError,
    _Code.CANCELLED: UnavailableError,
    _Code.DEADLINE_EXCEEDED: UnavailableError,
}
_KINDS_BY_NUMBER = {code.value[0]: kind for code, kind in _KINDS.items()}
_KINDS_BY_REASON = {"QUEUE_FULL": QueueFullError, "TOO_MANY_LOGINS": UnavailableError}


def from_status(code: int, reason: str, message: str) -> LeveretError:
    kind = _KINDS_BY_REASON.get(reason) or _KINDS_BY_NUMBER.get(code, LeveretError)
    return kind(message, reason)


def from_grpc(error: grpc.RpcError) -> LeveretError:
    """The typed form of an error from a generated stub."""
    info = ErrorInfo()
    for key, value in error.trailing_metadata() or ():  # type: ignore[misc]
        if key == "grpc-status-details-bin":  # type: ignore[has-type]
            for detail in Status.FromString(value).details:  # type: ignore[has-type]
                detail.Unpack(info)
    reason = info.reason if info.domain == "leveret" else ""
    return from_status(error.code().value[0], reason, error.details() or error.code().name)
