"""Progress of long steps: a bar on a terminal, lines in a log, and nothing for the library."""

import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

Item = TypeVar("Item")

_shown = ContextVar("progress_shown", default=False)
_QUIET_SECONDS = 1
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Within this block, `progress` reports for the current thread."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """`items`, counted on standard error once they have taken more than a second."""
    if not _shown.get():
        return items
    if not sys.stderr.isatty():
        return _logged(items, label, len(items) if isinstance(items, Sized) else total)
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, unit="", delay=_QUIET_SECONDS, leave=False)


def _logged(items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    """A bar erases itself and ends no line, so a log gets whole lines, the last item's too."""
    start = monotonic()
    due: float = _QUIET_SECONDS
    for done, item in enumerate(items, 1):
        seconds = monotonic() - start
        if seconds >= (_QUIET_SECONDS if done == total else due):
            due = seconds + _SECONDS_BETWEEN_LINES
            print(f"dpm: {label}: {_describe(done, total, seconds)}", file=sys.stderr, flush=True)
        yield item


def _describe(done: int, total: int | None, seconds: float) -> str:
    from tqdm import tqdm

    clock = tqdm.format_interval
    if not total:
        return f"{done:,} in {clock(seconds)}"
    left = f", about {clock(seconds * (total - done) / done)} left" if done < total else ""
    return f"{done:,} of {total:,} ({done * 100 // total}%) in {clock(seconds)}{left}"
