"""Missing values, for a classifier that cannot take them: each counts as a typical one."""

from __future__ import annotations

import numpy as np

from dpm._support.memory import allocate
from dpm._support.rows import blocks, evenly_spaced, take_rows

_ROWS_AVERAGED = 256


def typical_values(X: np.ndarray) -> np.ndarray:
    """The mean of each column: of a sample of rows, or of all rows if some values are missing."""
    sample = take_rows(X, evenly_spaced(len(X), _ROWS_AVERAGED))
    means = sample.mean(axis=0, dtype=np.float64)
    if np.isnan(means).any():
        sums, counts = np.zeros((2, X.shape[1]))
        for rows in blocks(X):
            sums += np.nansum(X[rows], axis=0, dtype=np.float64)
            counts += (~np.isnan(X[rows])).sum(axis=0)
        means = sums / np.maximum(counts, 1)
    return means.astype(X.dtype)


def fill_missing(X: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """`X`, or a copy with the `typical` values in place of NaN."""
    if not any(np.isnan(X[rows].max()) for rows in blocks(X)):
        return X
    filled = allocate(X.shape, X.dtype)
    for rows in blocks(X, 0, filled):
        missing = np.isnan(X[rows])
        if (empty := np.flatnonzero(missing.all(axis=1))).size:
            raise ValueError(f"Row {rows.start + empty[0]} of X holds nothing but NaN.")
        filled[rows] = np.where(missing, typical, X[rows])
    return filled
