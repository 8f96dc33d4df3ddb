"""Eigenvalues that are the same for any number of threads."""

import numpy as np

from dpm._support.blas import single_threaded_blas


def spectrum(symmetric: np.ndarray, rounding: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues above `rounding` times the largest, ascending, and their vectors as rows."""
    with single_threaded_blas:
        values, vectors = np.linalg.eigh(symmetric.astype(np.float64, copy=False))
    kept = values > rounding * values[-1]
    return values[kept], vectors.T[kept]
