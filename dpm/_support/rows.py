"""Passes over a feature matrix that may be larger than memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from dpm._support.memory import allocate, mapping_of, memory_budget, row_blocks


def blocks(X: np.ndarray, other_columns: int = 0, *arrays: np.ndarray) -> Iterator[slice]:
    """Slices of rows, for each of which `X` and the other `arrays` are `paged`.

    `other_columns` is the width of what the caller computes from each row.
    """
    return row_blocks(len(X), X.itemsize * (X.shape[1] + other_columns), X, *arrays)


def evenly_spaced(n_rows: int, most: int) -> np.ndarray:
    return np.linspace(0, n_rows - 1, min(n_rows, most)).round().astype(np.intp)


def take_rows(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``X[rows]``, itself memory-mapped if it is past the budget."""
    if len(rows) * X[:1].nbytes <= memory_budget() and mapping_of(X) is None:
        return X[rows]
    taken = allocate((len(rows), X.shape[1]), X.dtype)
    for part in blocks(taken, 0, X):
        taken[part] = X[rows[part]]
    return taken


def validate_rows(
    estimator: Any, X: Any, y: Any = "no_validation", *, reset: bool = True, allow_nan: bool = False
) -> Any:
    """scikit-learn's `validate_data`, but it looks for NaN one block at a time."""
    if not reset and isinstance(y, str) and _is_plainly_valid(estimator, X):
        return X
    checked = validate_data(
        estimator, X, y, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False
    )
    matrix = checked[0] if isinstance(checked, tuple) else checked
    for rows in blocks(matrix):
        assert_all_finite(
            matrix[rows],
            allow_nan=allow_nan,
            estimator_name=type(estimator).__name__,
            input_name="X",
        )
    return checked


def _is_plainly_valid(estimator: Any, X: Any) -> bool:
    """The full checks take longer than a small model's answer about a few rows."""
    return (
        type(X) is np.ndarray
        and X.dtype in (np.float32, np.float64)
        and X.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and 0 < len(X) <= 16
        and not hasattr(estimator, "feature_names_in_")
        and bool(np.isfinite(X).all())
    )
