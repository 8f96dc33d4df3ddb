"""Stopping a task in another thread, once nobody waits for its result."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@contextmanager
def stopped_by(abandoned: threading.Event) -> Iterator[None]:
    """Within this block, `stop_if_abandoned` raises once the event is set."""
    token = _abandoned.set(abandoned)
    try:
        stop_if_abandoned()
        yield
    finally:
        _abandoned.reset(token)


def stop_if_abandoned() -> None:
    """End this thread's task if its caller has left. The kernels call this ten times a second."""
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise CancelledError
