"""Tasks in threads that never outlive the call that started them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from dpm._support.interrupts import stopped_by

# Enough that one slow task leaves no thread idle, and few enough that their results are small.
_TASKS_AHEAD_PER_THREAD = 32
# On Windows, a wait without a limit does not notice Ctrl-C.
_WAIT_SECONDS = 0.2


def map_in_threads(job: Callable[[Any], Any], items: Iterator[Any], threads: int) -> Iterator[Any]:
    """Yield ``job(item)`` for each item, in order.

    When the caller leaves early, waiting tasks are dropped, and running ones are stopped and
    waited for. A thread left inside a kernel would abort the interpreter's exit.
    """
    pool, caller = ThreadPoolExecutor(threads, "dpm"), threading.current_thread()
    abandoned = threading.Event()
    ahead: deque[Future[Any]] = deque()

    def task(item: Any) -> Any:
        with stopped_by(abandoned):
            return job(item)

    try:
        for item in items:
            try:
                ahead.append(pool.submit(task, item))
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
        wait([futures[0]], _WAIT_SECONDS)
    return futures.popleft().result()


def _finished(result: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(result)
    return future
