"""SIGINT and SIGTERM stop the workers that run until stopped. A second signal ends their wait."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._consumer import Consumer

_signalled: dict[Consumer, bool] = {}
_earlier_handlers: dict[int, Any] = {}


def _stop_all(*_: object) -> None:
    for consumer, was_signalled in _signalled.items():
        _signalled[consumer] = True
        consumer.stop(0 if was_signalled else None)


@contextmanager
def stopping_on_signals(consumer: Consumer) -> Iterator[None]:
    """Only the main thread has signals. Under asyncio, several workers may be in here at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _signalled[consumer] = False
    if len(_signalled) == 1:
        for number in (signal.SIGINT, signal.SIGTERM):
            _earlier_handlers[number] = signal.signal(number, _stop_all)
    try:
        yield
    finally:
        del _signalled[consumer]
        while _earlier_handlers and not _signalled:
            signal.signal(*_earlier_handlers.popitem())
