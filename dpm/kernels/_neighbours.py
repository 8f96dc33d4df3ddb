"""Exact nearest neighbours."""

import numpy as np
from numpy.typing import ArrayLike

from dpm import _core
from dpm._support.threads import n_threads
from dpm.kernels._arrays import as_floats


def nearest_neighbours(
    X: ArrayLike, Y: ArrayLike | None = None, *, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `k` rows of Y nearest to each row of X, by Euclidean distance in float32.

    Without Y, the neighbours of a row are the other rows of X.

    Returns
    -------
    indices, squared_distances : arrays of shape (n, k)
        Nearest first. Of equally near rows, the earlier comes first.
    """
    x = _finite(X, "X")
    if Y is None:
        indices, squares = _core.neighbour_graph(x, k, n_threads())
    else:
        indices, squares = _core.nearest_neighbours(x, _finite(Y, "Y"), k, n_threads())
    if (indices[:, -1] < 0).any():
        raise ValueError("The rows are too far apart: their squared distances overflow float32.")
    return indices, squares


def _finite(values: ArrayLike, name: str) -> np.ndarray:
    array = as_floats(values, np.float32)
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        raise ValueError(f"{name} contains NaN or infinity, so it has no nearest neighbours.")
    return array
