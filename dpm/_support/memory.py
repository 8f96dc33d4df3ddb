"""The memory budget, and arrays that respect it."""

import math
import mmap
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
from numpy.typing import DTypeLike

from dpm._support.limits import memory_limit
from dpm._support.settings import positive_integer

_DEFAULT_BUDGET = 1 << 30
_BUDGETS_IN_MEMORY = 4  # Several working arrays are alive at once, beside the interpreter.
_BLOCKS_IN_BUDGET = 16


def memory_budget() -> int:
    """The most bytes that one working array may take: ``DPM_MEMORY_MB``, if it is set.

    The default is 1 GB, or a quarter of the memory of a smaller container or machine.
    """
    if megabytes := positive_integer("DPM_MEMORY_MB"):
        return megabytes << 20
    return int(min(_DEFAULT_BUDGET, memory_limit() / _BUDGETS_IN_MEMORY))


class _Scratch(mmap.mmap):
    """A map of a nameless file, which no crash can leave behind."""


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array of zeros; past the budget, mapped onto a file that vanishes with it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= memory_budget():
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(prefix="dpm-") as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):
            # A full disk is then an error here, rather than a fatal signal on some later write.
            os.posix_fallocate(file.fileno(), 0, size)
        # Not a np.memmap, which joblib would send to other processes by its file's name.
        return np.frombuffer(memoryview(_Scratch(file.fileno(), size)), dtype).reshape(shape)


def collect_rows(rows: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """Stack `n_rows` vectors as they come, into an array from `allocate`."""
    pending = iter(rows)
    if (first := next(pending, None)) is None:
        return np.empty((0, 0), np.float32)
    matrix, pending = allocate((n_rows, len(first)), first.dtype), chain([first], pending)
    for block in row_blocks(n_rows, first.nbytes, matrix):
        for index in range(block.start, block.stop):
            matrix[index] = next(pending)
    next(pending, None)  # Lets a generator run to its end.
    return matrix


def row_blocks(n_rows: int, row_bytes: int, *arrays: object) -> Iterator[slice]:
    """Slices that cover `n_rows`, each taking a small part of the budget.

    The `arrays` that the caller reads or writes are `paged` for one slice at a time.
    """
    step = max(1, memory_budget() // _BLOCKS_IN_BUDGET // max(1, row_bytes))
    for start in range(0, n_rows, step):
        with paged(*arrays):
            yield slice(start, min(start + step, n_rows))


@contextmanager
def paged(*arrays: object) -> Iterator[None]:
    """After this block, memory-mapped arrays give their pages back. Their contents stay."""
    try:
        yield
    finally:
        # Windows has no madvise, and takes pages back as it needs them.
        if sys.platform != "win32":
            for array in arrays:
                if isinstance(array, np.ndarray) and (mapping := mapping_of(array)) is not None:
                    mapping.madvise(mmap.MADV_DONTNEED)


def mapping_of(array: np.ndarray) -> mmap.mmap | None:
    """The map behind an array, if its file holds all of the array's contents."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    if isinstance(array.base, memoryview) and isinstance(array.base.obj, _Scratch):
        return array.base.obj
    # Changes to a copy-on-write map live in its pages alone.
    is_shared = isinstance(array, np.memmap) and array.mode != "c"
    return array.base if is_shared and isinstance(array.base, mmap.mmap) else None
