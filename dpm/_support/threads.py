"""How many threads one call of a kernel may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dpm._support.limits import core_limit, memory_limit
from dpm._support.settings import positive_integer

_MOST_THREADS = 1024
# Each thread may be decoding a phone's photo. A small container on a large machine sees all cores.
_BYTES_PER_THREAD = 128 << 20
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def n_threads() -> int:
    """Threads for one kernel call: ``DPM_NUM_THREADS``, ``OMP_NUM_THREADS`` or all cores."""
    threads = (
        _thread_limit.get()
        or positive_integer("DPM_NUM_THREADS")
        or _openmp_threads()
        or _affordable_threads()
    )
    return min(threads, _MOST_THREADS)


def _affordable_threads() -> int:
    return max(1, int(min(core_limit(), memory_limit() / _BYTES_PER_THREAD)))


def _openmp_threads() -> int | None:
    # The variable is not ours to police, and may list one count for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Give kernels called from this thread exactly so many threads."""
    token = _thread_limit.set(threads)
    try:
        yield
    finally:
        _thread_limit.reset(token)
