"""SIGINT and SIGTERM stop the workers that run until stopped. A second signal ends their wait."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ._consumer import Consumer

# Python runs a signal's handler only once the main thread wakes. A signal that lands on another
# thread, or just before a wait, does not wake it.
WAKE_SECONDS = 0.1


@dataclass(eq=False)
class _Listener:
    consumer: Consumer | None = None
    signals: int = 0

    def pass_on(self) -> None:
        if self.consumer and self.signals:
            self.consumer.stop(None if self.signals == 1 else 0)

    def attach(self, consumer: Consumer) -> None:
        self.consumer = consumer
        self.pass_on()


_listeners: list[_Listener] = []
_earlier_handlers: dict[int, Any] = {}


def _handle(*_: object) -> None:
    for listener in _listeners:
        listener.signals += 1
        listener.pass_on()
    if any(it.signals == 1 and it.consumer and it.consumer.running for it in _listeners):
        # Not by `logging`, whose lock the interrupted code may hold.
        os.write(2, b"stopping once the running jobs finish; a second signal cancels them\n")


@contextmanager
def stopping_on_signals() -> Iterator[Callable[[Consumer], None]]:
    """Enter it before the worker starts, and then hand that over, so that no signal is missed.

    Only the main thread has signals. Under asyncio, several workers may be in here at once.
    """
    listener = _Listener()
    if threading.current_thread() is not threading.main_thread():
        yield listener.attach
        return
    _listeners.append(listener)
    if len(_listeners) == 1:
        for number in (signal.SIGINT, signal.SIGTERM):
            _earlier_handlers[number] = signal.signal(number, _handle)
    try:
        yield listener.attach
    finally:
        _listeners.remove(listener)
        while _earlier_handlers and not _listeners:
            signal.signal(*_earlier_handlers.popitem())
