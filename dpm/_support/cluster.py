"""Tasks on a dask cluster, where any worker may be lost at any time.

joblib's dask backend only names the cluster here. Its own way of running tasks never returns from
one that kills its workers, and ignores ``n_jobs``.
"""

import asyncio
import pickle
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self
from uuid import uuid4

import numpy as np
from joblib.parallel import get_active_backend

from dpm._support.optional import require

# A message costs milliseconds, so quick items travel in batches that take about this long.
_BATCH_SECONDS = 0.25
_LARGEST_BATCH = 64
_BATCHES_AHEAD_PER_SLOT = 8
_CENSUS_SECONDS = 0.5
_ALIGNMENT = 8
_GONE = "The connection to the dask scheduler is closed or was lost."


class Cluster:
    """The workers behind ``joblib.parallel_config(backend="dask")``."""

    def __init__(self, backend: Any) -> None:
        self.backend, self.client = backend, backend.client
        self._threads: dict[str, int] = {}
        self._counted_at = 0.0

    @classmethod
    def active(cls) -> Self | None:
        """The cluster that this thread is configured to use, if any."""
        backend, _ = get_active_backend()
        return cls(backend) if hasattr(backend, "client") else None

    def threads(self) -> dict[str, int]:
        """Each worker's number of threads. While there is no worker, this waits for one."""
        demand, start = None, time.monotonic()
        while True:
            self._count_workers()
            if self._threads:
                return self._threads
            if demand is None:  # An adaptive cluster starts workers only when there is work.
                demand = self.client.submit(int, pure=False)
            patience = self.backend.wait_for_workers_timeout or 0
            if self._counted_at >= start + patience:
                raise TimeoutError(f"The dask cluster has had no worker for {patience} seconds.")
            time.sleep(_CENSUS_SECONDS / 5)

    def _count_workers(self) -> None:
        if self.client.status != "running":
            raise ConnectionError(_GONE)
        if self._threads and time.monotonic() < self._counted_at + _CENSUS_SECONDS:
            return
        try:
            self._threads, self._counted_at = self.client.nthreads(), time.monotonic()
        except OSError as error:
            raise ConnectionError(_GONE) from error


class _Batch(NamedTuple):
    worker: str
    outcome: Future[tuple[list[Any], float]]


class ClusterJob:
    """A function with its data, sent to a cluster once and then applied to any items."""

    def __init__(self, cluster: Cluster, job: Callable[[Any], Any], n_jobs: int | None) -> None:
        self._cluster, self._n_jobs, self._batch_size = cluster, n_jobs, 1
        cluster.threads()
        # Scattered data lives on workers alone, and dask soon drops all copies but one. As the
        # result of a task, the job stays with the scheduler, which can always send it again.
        self._job = self._submit("dpm-data", _keep, _Parcel(job))

    def close(self) -> None:
        """Let the cluster forget the data."""
        self._job.release()

    def map(self, items: Iterable[Any]) -> Iterator[Any]:
        """Yield the job's result for each item, in order."""
        pending, exhausted = iter(items), False
        batches: deque[_Batch] = deque()
        self._batch_size = 1  # Anew, so that a short round reaches every worker.
        try:
            # If this runs in a worker, the context frees that worker's thread for our tasks.
            with self._cluster.backend.retrieval_context():
                while batches or not exhausted:
                    if not exhausted and (worker := self._free_worker(batches)):
                        chosen = list(islice(pending, self._batch_size))
                        batches.extend([self._start(chosen, worker)] if chosen else [])
                        exhausted = not chosen
                    elif batches[0].outcome.done():
                        yield from self._finish(batches.popleft())
                    else:
                        running = [b.outcome for b in batches if not b.outcome.done()]
                        wait([batches[0].outcome, *running], _CENSUS_SECONDS, FIRST_COMPLETED)
                        self._cluster.threads()
        finally:
            for batch in batches if self._cluster.client.status == "running" else ():
                batch.outcome.cancel()

    def _free_worker(self, batches: deque[_Batch]) -> str | None:
        """The least busy worker, if another batch may start."""
        threads = self._cluster.threads()
        load = Counter(batch.worker for batch in batches if not batch.outcome.done())
        slots = total = sum(threads.values())
        if self._n_jobs is not None:
            slots = self._n_jobs if self._n_jobs > 0 else max(1, total + 1 + self._n_jobs)
        if slots >= total:
            slots = 2 * total  # Each thread finds its next batch waiting.
        if load.total() >= slots or len(batches) >= _BATCHES_AHEAD_PER_SLOT * slots:
            return None
        return min(threads, key=lambda worker: load[worker] / threads[worker])

    def _start(self, items: list[Any], worker: str) -> _Batch:
        # Left to itself, dask would keep all tasks on the one worker that has the data.
        placement = {"workers": [worker], "allow_other_workers": True}
        future = self._submit("dpm-tasks", _run_batch, self._job, _Parcel(items), **placement)
        loop = self._cluster.client.loop.asyncio_loop
        return _Batch(worker, asyncio.run_coroutine_threadsafe(_fetch(future), loop))

    def _finish(self, batch: _Batch) -> list[Any]:
        try:
            results, seconds = batch.outcome.result()
        except CancelledError:
            raise ConnectionError(_GONE) from None
        fitting = int(_BATCH_SECONDS * len(results) / max(seconds, 1e-6))
        self._batch_size = max(1, min(fitting, 2 * len(results), _LARGEST_BATCH))
        return results

    def _submit(self, name: str, *call: Any, **placement: Any) -> Any:
        asked = self._cluster.backend.submit_kwargs
        options = asked if asked.keys() & {"workers", "resources"} else placement | asked
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It advises scattering.
            return self._cluster.client.submit(*call, key=f"{name}-{uuid4().hex}", **options)


@dataclass(eq=False)
class _Parcel:
    """A value whose arrays arrive aligned, as the kernels need them.

    Dask leaves arrays wherever they lay in the message, and searches bare lists for its own keys.
    """

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        buffers: list[pickle.PickleBuffer] = []
        header = require("cloudpickle", "cluster").dumps(self.value, 5, buffers.append)
        return _unpack, (header, [np.asarray(buffer.raw()) for buffer in buffers])


def _unpack(header: bytes, arrays: list[np.ndarray]) -> _Parcel:
    aligned = [array.copy() if array.ctypes.data % _ALIGNMENT else array for array in arrays]
    return _Parcel(pickle.loads(header, buffers=aligned))


def _keep(job: _Parcel) -> _Parcel:
    return job


def _run_batch(job: _Parcel, items: _Parcel) -> _Parcel:
    """The results, and the seconds that they took."""
    start = time.perf_counter()
    return _Parcel((list(map(job.value, items.value)), time.perf_counter() - start))


async def _fetch(future: Any) -> Any:
    try:
        return (await future).value
    finally:
        future.release()
