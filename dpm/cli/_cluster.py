"""``--scheduler``: run the library's tasks on a dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from dpm._support.optional import require

_CONNECT_SECONDS = 10


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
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
    with client, parallel_config(backend="dask"):
        try:
            yield
        except distributed.KilledWorker as error:
            raise OSError(f"the cluster at {address} keeps losing workers: {error}") from error
