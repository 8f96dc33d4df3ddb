"""Tasks in threads that never outlive the call that started them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from dpm._support.interrupts import stop_thread_on

# Enough that one slow task leaves no thread idle, and few enough that their results are small.
_TASKS_AHEAD_PER_THREAD = 32
# On Windows, a wait without a limit does not notice Ctrl-C.
_WAIT_SECONDS = 0.2


def map_in_threads(job: Callable[[Any], Any], items: Iterator[Any], threads: int) -> Iterator[Any]:
    """Yield ``job(item)`` for each item, in order.

    When the caller leaves early, waiting tasks are dropped, and running ones are stopped and
    waited for. A thread left inside a kernel would abort the interpreter's exit.
    """
    abandoned, caller = threading.Event(), threading.current_thread()
    pool = ThreadPoolExecutor(threads, "dpm", initializer=stop_thread_on, initargs=(abandoned,))
    ahead: deque[Future[Any]] = deque()
    try:
        for item in items:
            try:
                ahead.append(pool.submit(job, item))
            except RuntimeError:  # Executors refuse work from a thread that outlives the main one.
                ahead.append(_finished(job(item)))
            if len(ahead) == _TASKS_AHEAD_PER_THREAD * threads:
                yield _take_first(ahead)
        while ahead:
            yield _take_first(ahead)
    finally:
        abandoned.set()
        # The garbage collector may close this generator in one of the pool's own threads.
        pool.shutdown(wait=threading.current_thread() is caller, cancel_futures=True)


def _take_first(futures: deque[Future[Any]]) -> Any:
    while not futures[0].done():
        with suppress(TimeoutError):
            futures[0].exception(_WAIT_SECONDS)  # Waits, without raising the task's own error.
    return futures.popleft().result()


def _finished(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future
