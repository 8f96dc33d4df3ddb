"""``--scheduler``: run the library's tasks on a dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from dpm._support.optional import require

_CONNECT_SECONDS = 10


@contextmanager
def on_cluster(address: str | None, n_jobs: int | None) -> Iterator[None]:
    """Within this block, tasks go to the scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    distributed = require("distributed", "cluster")
    from joblib import parallel_config

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a dask scheduler at {address}: {error}") from error
    with _silenced("distributed.client", "distributed.batched", "tornado.application"), client:
        try:
            with parallel_config(backend="dask", n_jobs=n_jobs):
                yield
        except distributed.KilledWorker as error:
            raise OSError(
                f"the cluster at {address} keeps losing workers on one task; "
                "they may be short of memory, which their logs would show"
            ) from error


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    """Dask logs tracebacks for a lost connection or an interruption. We report one line."""

    def refuse(record: logging.LogRecord) -> bool:
        return False

    for name in names:
        logging.getLogger(name).addFilter(refuse)
    try:
        yield
    finally:
        for name in names:
            logging.getLogger(name).removeFilter(refuse)
