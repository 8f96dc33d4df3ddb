"""Stopping a task in another thread, once nobody waits for its result."""

import threading
from concurrent.futures import CancelledError
from contextvars import ContextVar

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def stop_thread_on(abandoned: threading.Event) -> None:
    """From now on, `stop_if_abandoned` raises in this thread once the event is set."""
    _abandoned.set(abandoned)


def stop_if_abandoned() -> None:
    """End this thread's task if its caller has left. The kernels call this ten times a second."""
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise CancelledError
