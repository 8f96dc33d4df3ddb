"""Holding BLAS to one thread, so that it neither competes with our threads nor rounds by theirs."""

import os
import sys
import threading
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _native_pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import brings a new one."""
    return ThreadpoolController()


class _SingleThreadedBlas:
    """BLAS has one setting for the process, so of overlapping calls the last restores it."""

    def __init__(self) -> None:
        self._holders = 0
        self.renew_lock()

    def renew_lock(self) -> None:
        # Re-entrant, since the garbage collector may close an abandoned run of tasks anywhere.
        self._lock = threading.RLock()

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

if sys.platform != "win32":
    # A thread that held the lock does not exist in a forked child.
    os.register_at_fork(after_in_child=single_threaded_blas.renew_lock)
