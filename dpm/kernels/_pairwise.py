"""Matrices of a measure between every row of X and every row of Y."""

import numpy as np
from numpy.typing import ArrayLike

from dpm import _core
from dpm._support.threads import n_threads
from dpm.kernels._arrays import as_floats


def rbf_kernel(X: ArrayLike, Y: ArrayLike | None = None, gamma: float | None = None) -> np.ndarray:
    """The matrix of exp(−γ ‖x − y‖²).

    Parameters
    ----------
    X : array of shape (n, d)
    Y : array of shape (m, d), default X
    gamma : float, default 1 / d

    Returns
    -------
    array of shape (n, m)
        float32 if all input is, else float64. Input is not searched for NaN, which spreads
        to the result as it does in NumPy.
    """
    X, Y = _as_pair(X, Y)
    if gamma is None:
        gamma = 1 / max(X.shape[-1], 1) if X.ndim else 1
    return _core.pairwise(X, Y, _core.Pairwise.rbf, gamma, n_threads())


def linear_kernel(X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
    """The matrix of x·y, with shapes and types as in `rbf_kernel`."""
    return _core.pairwise(*_as_pair(X, Y), _core.Pairwise.dot, 0.0, n_threads())


def squared_distances(X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
    """The matrix of ‖x − y‖², with shapes and types as in `rbf_kernel`."""
    return _core.pairwise(*_as_pair(X, Y), _core.Pairwise.squared_distance, 0.0, n_threads())


def _as_pair(X: ArrayLike, Y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    x = as_floats(X)
    y = x if Y is None or Y is X else as_floats(Y)
    dtype = np.result_type(x, y)
    return x.astype(dtype, copy=False), y.astype(dtype, copy=False)
