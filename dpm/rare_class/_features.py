"""What the ensemble does with the feature matrix before any SVM sees it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dpm._support.kinds import saved_as
from dpm._support.memory import allocate
from dpm._support.rows import blocks
from dpm._support.state import expect, expect_array
from dpm.kernels import linear_kernel


@saved_as("standardizer")
@dataclass
class Standardizer:
    """Zero mean and unit variance for each column, computed one block of rows at a time."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray) -> Standardizer:
        # Measured from the first row, a constant column is exactly zero.
        sums, squares = np.zeros((2, X.shape[1]))
        for rows in blocks(X):
            shifted = X[rows] - X[0]
            sums += shifted.sum(axis=0, dtype=np.float64)
            squares += np.einsum("nd,nd->d", shifted, shifted, dtype=np.float64)
        shift = sums / len(X)
        scale = np.sqrt(np.maximum(squares / len(X) - shift**2, 0))
        mean = X[0] + shift
        # A column that varies by rounding alone would become noise as loud as any feature.
        scale[scale <= 4 * np.finfo(X.dtype).eps * np.abs(mean)] = 1
        return cls(mean.astype(X.dtype), scale.astype(X.dtype))

    def transform(self, X: np.ndarray) -> np.ndarray:
        scaled = allocate(X.shape, self.mean.dtype)
        for rows in blocks(X, 0, scaled):
            np.subtract(X[rows], self.mean, out=scaled[rows])
            scaled[rows] /= self.scale
        return scaled

    def _check_state(self) -> None:
        shape = expect_array(self.mean, "f", (None,)).shape
        expect((expect_array(self.scale, "f", shape) > 0).all(), "positive scales")


def count_nearest(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each row of `X`, the number of `targets` to which it is the nearest by cosine."""
    norms = np.concatenate([np.linalg.norm(X[rows], axis=1) for rows in blocks(X)])
    norms[norms == 0] = 1
    counts = np.zeros(len(X))
    for rows in blocks(targets, len(X)):
        similarities = linear_kernel(targets[rows].astype(X.dtype, copy=False), X) / norms
        counts += np.bincount(similarities.argmax(axis=1), minlength=len(X))
    return counts
