"""Ctrl-C and the other requests to stop, as one exception that lets every block clean up."""

import _thread
import signal
import sys
import threading
from traceback import walk_stack
from types import FrameType
from typing import Any, Self

# Not every system has all of these.
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
_RETRY_SECONDS = 0.05


class StopSignals:
    """Within this block, a stop signal raises `KeyboardInterrupt` once, and is kept in `received`.

    Later signals leave the cleaning up alone, except that a second Ctrl-C ends the process at once.
    Afterwards the old handlers return if `restore` is true, and otherwise the system's defaults.
    """

    def __init__(self, restore: bool) -> None:
        self.received: int | None = None
        self._restore, self._raised = restore, False
        self._handlers: dict[int, Any] = {}
        self._retry: threading.Timer | None = None

    def __enter__(self) -> Self:
        self._outer_imports = _count_imports(sys._getframe())
        self._report_unraisable, sys.unraisablehook = sys.unraisablehook, self._on_unraisable
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                # What nohup ignores, or a program that calls us handles, stays so.
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    self._handlers[number] = signal.signal(number, self._on_signal)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        self._raised = True
        self._cancel_retry()
        sys.unraisablehook = self._report_unraisable
        for number, handler in self._handlers.items():
            signal.signal(number, handler if self._restore else signal.SIG_DFL)
        # A library may have turned the interruption into any other exception.
        return self.received is not None

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.received = self.received or number
        if number == signal.SIGINT != self._retry_signal() and not self._restore:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        if self._raised:
            return
        # An interrupted import may crash a compiled module, or pass for a missing package.
        if _count_imports(frame) > self._outer_imports:
            self._retry_soon()
            return
        self._raised = True
        raise KeyboardInterrupt

    def _on_unraisable(self, event: Any) -> None:
        """Python drops an exception that is raised in a finalizer."""
        if self.received and event.exc_type is KeyboardInterrupt:
            self._raised = False
            self._retry_soon()
        else:
            self._report_unraisable(event)

    def _retry_soon(self) -> None:
        self._cancel_retry()
        number = self._retry_signal()
        self._retry = threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [number])
        self._retry.start()

    def _retry_signal(self) -> int:
        """One that we handle, and if possible not Ctrl-C, whose repetition is the user's."""
        return max(self._handlers, key=lambda number: number != signal.SIGINT)

    def _cancel_retry(self) -> None:
        if self._retry is not None:
            self._retry.cancel()


def _count_imports(frame: FrameType | None) -> int:
    """The frames of the import machinery, from `frame` outwards."""
    names = (each.f_code.co_filename for each, _ in walk_stack(frame))
    return sum(name.startswith("<frozen importlib") for name in names)
