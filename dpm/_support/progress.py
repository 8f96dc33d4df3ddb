"""Progress bars: drawn for the commands, silent for the library."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_shown = ContextVar("progress_shown", default=False)
_REDRAW_SECONDS = {"terminal": 0.1, "log": 10.0}


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Within this block, `progress` draws bars for the current thread."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """`items`, counted on standard error once they have taken more than a second."""
    if not _shown.get():
        return items
    from tqdm import tqdm

    interval = _REDRAW_SECONDS["terminal" if sys.stderr.isatty() else "log"]
    return tqdm(items, desc=label, total=total, unit="", delay=1, mininterval=interval, leave=False)
