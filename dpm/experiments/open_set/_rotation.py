"""Short coordinates that stand in exactly for very wide vectors.

With n training vectors A and the factorisation A Aᵀ = L Lᵀ, the rows of L are the training vectors
in an orthonormal basis of their span. A test vector x becomes

    c = L⁻¹ A x,   followed by one more coordinate,   r = √(‖x‖² − ‖c‖²),

which is 0 for the training vectors. Every norm, and every inner product and distance to a training
vector, is kept; those between two test vectors are not. A method that depends on nothing else (a
kernel machine, nearest neighbours, L2-regularised linear models) decides as it would on the wide
vectors. One that looks at single columns (trees, per-column scaling, L1 penalties) does not.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.linalg import lapack, solve_triangular
from sklearn.base import BaseEstimator, clone

Matrix = NDArray[Any]

# Below this share of a vector's squared length, what remains is float32 rounding.
_RANK_TOLERANCE = 1e-6
_SPREAD_WIDTH = 32768


def inner_products(column_blocks: Iterable[Matrix], n_rows: int, n_train: int) -> dict[str, Matrix]:
    """Sum each row's products with the first `n_train` rows, and its squared norm, over blocks."""
    products = np.zeros((n_rows, n_train), dtype=np.float32)
    squared_norms = np.zeros(n_rows)
    for block in column_blocks:
        train = block[:n_train]
        products[:n_train] += train @ train.T  # Half the work: NumPy sees that it is symmetric.
        products[n_train:] += block[n_train:] @ train.T
        squared_norms += np.einsum("ij,ij->i", block, block)
    return {"products": products, "squared_norms": squared_norms}


def coordinates(train: Matrix, test: Matrix, test_squared_norms: Matrix) -> tuple[Matrix, Matrix]:
    """Return both sets' coordinates from their inner products with the training vectors."""
    n = len(train)
    # Factoring cosines makes the tolerance relative, however much the lengths differ.
    lengths = np.sqrt(np.diag(train).astype(np.float64))
    lengths[lengths == 0] = 1
    cosines = train / np.outer(lengths, lengths)
    # Pivoting copes with duplicate photos, which make the matrix singular.
    factor, pivots, rank, _ = lapack.dpstrf(cosines, tol=_RANK_TOLERANCE, lower=True)
    factor, order = np.tril(factor[:, :rank]), pivots - 1

    X_train, X_test = np.zeros((n, n + 1), np.float32), np.zeros((len(test), n + 1), np.float32)
    X_train[order, :rank] = factor * lengths[order, None]
    within = solve_triangular(factor[:rank], (test / lengths)[:, order[:rank]].T, lower=True).T
    X_test[:, :rank] = within
    X_test[:, n] = np.sqrt(np.maximum(test_squared_norms - np.sum(within**2, axis=1), 0))
    return X_train, X_test


class OnWideVectors(BaseEstimator):
    """Run an `OpenSetClassifier` on the coordinates, spread over many columns by a random rotation.

    The default rule measures distances exactly in narrow rows, but in a sketch of wide ones. On the
    short coordinates it would be spared the sketch's noise, which users of Fisher vectors are not.
    `X` must come from `coordinates`.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Matrix, y: Matrix) -> OnWideVectors:
        self.model_ = clone(self.estimator).fit(self._spread(X), y)
        return self

    def set_threshold(self, **options: Any) -> None:
        self.model_.set_threshold(**options)

    def explain(self, X: Matrix) -> Any:
        return self.model_.explain(self._spread(X))

    def predict(self, X: Matrix) -> Matrix:
        return self.model_.predict(self._spread(X))

    def _spread(self, X: Matrix) -> Matrix:
        n_within = X.shape[1] - 1
        spread = np.empty((len(X), max(_SPREAD_WIDTH, 2 * n_within)), dtype=X.dtype)
        columns = np.random.default_rng(0).permutation(spread.shape[1])
        # What lies outside the training vectors' span points another way for each test vector.
        spread[:] = np.random.default_rng(1).integers(0, 2, spread.shape, dtype=np.int8) * 2 - 1
        spread *= X[:, n_within:] / np.sqrt(spread.shape[1] - n_within).astype(X.dtype)
        spread[:, columns[:n_within]] = X[:, :n_within]
        return dct(spread, norm="ortho", overwrite_x=True)
