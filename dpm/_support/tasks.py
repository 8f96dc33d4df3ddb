"""Independent tasks, run through joblib without oversubscribing the cores."""

import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any, Literal, TypeVar

from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from dpm._support.threads import n_threads, thread_limit

Result = TypeVar("Result")

# joblib keeps every finished result until it is asked for, so tasks go out in rounds.
_TASKS_PER_WORKER_IN_ROUND = 64
_inside_task = ContextVar("inside_task", default=False)


def run_tasks(
    function: Callable[..., Result],
    items: Iterable[Any],
    *shared: Any,
    n_jobs: int | None = None,
    prefer: Literal["threads", "processes"] = "threads",
) -> Iterator[Result]:
    """Yield ``function(*shared, item)`` for each item, in order.

    Our kernels release the GIL, so by default there is one thread for each core. Code that may
    not be thread-safe, such as a user's estimator, should prefer processes, and then runs in
    sequence unless `n_jobs` is set. A backend chosen with ``joblib.parallel_config`` overrides
    both, and a dask cluster is sent `shared` once. Tasks within tasks run in sequence.
    """
    backend, workers = _choose_workers(n_jobs, prefer)
    pending = iter(items)
    first = list(islice(pending, workers))
    pending, workers = chain(first, pending), len(first)
    if workers <= 1:
        yield from (function(*shared, item) for item in pending)
        return

    job = _Job(function, shared, max(1, n_threads() // workers), get_config())
    if cluster := getattr(backend, "client", None):
        # A slot of a cluster stands for one core. With a copy on every worker, any one may die.
        job = cluster.scatter(replace(job, threads=1), broadcast=True, hash=False)
    in_threads = getattr(backend, "uses_threads", False)  # Other backends limit BLAS themselves.
    while batch := list(islice(pending, _TASKS_PER_WORKER_IN_ROUND * workers)):
        with single_threaded_blas if in_threads else nullcontext():
            yield from _run_round(backend, workers, job, batch)


def _run_round(backend: Any, workers: int, job: Any, items: list[Any]) -> Iterator[Any]:
    if type(backend) is ThreadingBackend:
        yield from _run_in_threads(workers, job, items)
        return
    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = Parallel(n_jobs=workers, backend=backend, return_as=return_as)
    results = parallel(delayed(_Task(item))(job) for item in items)
    try:
        yield from islice(results, None)  # Through islice, so that closing is left to us.
    except GeneratorExit:
        # The caller has met an error of its own, and needs no advice about unused tasks.
        with warnings.catch_warnings(action="ignore"):
            del results
        raise


def _run_in_threads(workers: int, job: Any, items: list[Any]) -> Iterator[Any]:
    """The ready-made pools will not do: those of joblib and multiprocessing add 3 to 10 ms to a
    round, and after Ctrl-C an executor makes Python wait for its running tasks.
    """
    results: deque[Future[Any]] = deque(Future() for _ in items)
    waiting = deque(zip(items, results, strict=True))

    def run(item: Any, result: Future[Any]) -> None:
        try:
            result.set_result(_Task(item)(job))
        except BaseException as error:
            result.set_exception(error)

    def work() -> None:
        with suppress(IndexError):  # None is left.
            while True:
                run(*waiting.popleft())

    try:
        for _ in range(workers):
            threading.Thread(target=work, daemon=True).start()
        while results:
            yield results.popleft().result()
    finally:
        waiting.clear()


def _choose_workers(n_jobs: int | None, prefer: str) -> tuple[Any, int]:
    if _inside_task.get():
        return None, 1
    backend, _ = get_active_backend(prefer=prefer)
    if n_jobs is None:
        _, n_jobs = get_active_backend()
    if n_jobs is None:
        in_threads = getattr(backend, "uses_threads", False)
        n_jobs = n_threads() if in_threads else backend.default_n_jobs
    return backend, max(1, backend.effective_n_jobs(n_jobs))


@dataclass(eq=False)
class _Job:
    """What all the tasks of one call have in common."""

    function: Callable[..., Any]
    shared: tuple[Any, ...]
    threads: int
    sklearn_config: dict[str, Any]


@dataclass(eq=False)
class _Task:
    """One item. As a bare argument, dask might park it on a single worker and lose it there."""

    item: Any

    def __call__(self, job: _Job) -> Any:
        token = _inside_task.set(True)
        try:
            with thread_limit(job.threads), config_context(**job.sklearn_config):
                return job.function(*job.shared, self.item)
        finally:
            _inside_task.reset(token)


@lru_cache(maxsize=1)
def _native_pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import brings a new one."""
    return ThreadpoolController()


class _SingleThreadedBlas:
    """BLAS has one setting for the process, so of overlapping calls the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._limits = _native_pools(len(sys.modules)).limit(limits=1, user_api="blas")
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._limits.restore_original_limits()


single_threaded_blas = _SingleThreadedBlas()
