"""The matrix of a measure between all pairs of rows, here or in stripes on a cluster."""

from collections.abc import Callable

import numpy as np

from dpm._support.memory import memory_budget
from dpm._support.progress import progress
from dpm._support.tasks import active_cluster, run_tasks
from dpm.kernels import linear_kernel

Measure = Callable[..., np.ndarray]

# With fewer rows, sending them costs as much as the products. With fewer columns, so does
# fetching the results.
_LEAST_SIDE = 512
_STRIPE_ROWS = 192  # Fills the compiled kernel's registers to the end.


def all_pairs(measure: Measure, X: np.ndarray) -> np.ndarray:
    """``measure(X)`` for one of the pairwise kernels, with the same bits on a cluster as here."""
    # Every worker gets all of X.
    if min(X.shape) < _LEAST_SIDE or X.nbytes > memory_budget() or active_cluster() is None:
        return measure(X)
    matrix = np.empty((len(X), len(X)), X.dtype)
    tops = range(0, len(X), _STRIPE_ROWS)
    stripes = progress(run_tasks(_stripe, tops, measure, X), "Kernel matrix", len(tops))
    for stripe, top in zip(stripes, tops, strict=True):
        rows = slice(top, top + _STRIPE_ROWS)
        matrix[rows, top:], matrix[top:, rows] = stripe, stripe.T
    return matrix


def _stripe(measure: Measure, X: np.ndarray, top: int) -> np.ndarray:
    """Some rows of the matrix, from the diagonal rightwards."""
    rows = X[top : top + _STRIPE_ROWS]
    if measure is linear_kernel:
        return measure(rows, X[top:])
    # Distances are taken about a centre among the second rows, so these must be all of them.
    stripe = measure(rows, X)[:, top:].copy()
    np.fill_diagonal(stripe, measure(rows[:1])[0, 0])  # Exactly zero, or exactly one.
    return stripe
