"""Out-of-distribution scores from distances between L2-normalised features."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from dpm._support.checks import check_between, check_whole
from dpm._support.copies import Copies
from dpm._support.folds import make_folds
from dpm._support.memory import row_blocks
from dpm.baselines._base import Array, Baseline, class_means
from dpm.baselines._top_score import classifier_scores, fit_classifier
from dpm.kernels import squared_distances

# Relative to the largest variance; smaller ones are float32 rounding, not directions of the data.
_SMALLEST_VARIANCE = 1e-7


class NearestNeighborDistance(Baseline):
    """Deep k-NN (Sun et al. 2022): minus the distance to the k-th nearest training sample.

    Parameters
    ----------
    estimator : classifier, optional
        Names the class of accepted samples. By default `dpm.KernelSVC`.
    n_neighbors : int, default=50
        k, at most the number of training samples. It should not exceed the size of a class.
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`. The method has no threshold of its own.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_neighbors: int = 50,
        false_reject_rate: float | None = 0.05,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_neighbors = n_neighbors
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        check_whole("n_neighbors", self.n_neighbors, 1)
        self.estimator_ = fit_classifier(self.estimator, X, y, self.random_state)
        self.samples_ = normalize(X)

    def _class_scores(self, X: Array) -> Array:
        return classifier_scores(self.estimator_, X)

    def _confidence(self, X: Array, class_scores: Array) -> Array:
        return -self._kth_distance(normalize(X), self.samples_.astype(X.dtype, copy=False))

    def _held_out_scores(
        self, X: Array, y: Array, groups: ArrayLike | None, copies: Copies
    ) -> Array:
        # The score does not involve the classifier, so the folds need not refit it.
        scores = np.empty(len(X))
        for train, test in make_folds(y, self.cv, groups, self.random_state, copies.originals):
            scores[test] = -self._kth_distance(self.samples_[test], self.samples_[train])
        return scores

    def _kth_distance(self, X: Array, samples: Array) -> Array:
        k = min(self.n_neighbors, len(samples)) - 1
        squared = np.empty(len(X))
        for block in row_blocks(len(X), 16 * len(samples)):
            squared[block] = np.partition(squared_distances(X[block], samples), k)[:, k]
        return np.sqrt(squared)


class MahalanobisPlusPlus(Baseline):
    """Mahalanobis++ (Müller and Hein 2025): one pooled covariance of L2-normalised features.

    A class's score is minus the squared Mahalanobis distance to its mean.

    Parameters
    ----------
    ridge : float, default=0
        Adds this multiple of the mean nonzero variance in every direction. With 0, as published,
        the pseudo-inverse ignores all directions that the training set does not span, which is
        most of them when there are more features than samples. Scores are multiplied by the added
        variance, so that they keep their scale between the folds and the whole training set.
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`. The method has no threshold of its own.
    """

    def __init__(
        self,
        ridge: float = 0.0,
        *,
        false_reject_rate: float | None = 0.05,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.ridge = ridge
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        check_between("ridge", self.ridge, 0)
        X = normalize(X.astype(np.float64))
        self.means_ = class_means(X, y)
        self.variances_, self.components_ = _principal_axes(X - self.means_[y])
        self.ridge_ = self.ridge * (self.variances_.mean() if self.variances_.size else 1.0)

    def _class_scores(self, X: Array) -> Array:
        X = normalize(X.astype(np.float64))
        samples, means = X @ self.components_.T, self.means_ @ self.components_.T

        def distances(weights: Array) -> Array:
            if not weights.size:
                return np.zeros((len(X), len(means)))
            return squared_distances(samples * np.sqrt(weights), means * np.sqrt(weights))

        if not self.ridge_:
            return -distances(1 / self.variances_)
        # λ (Σ + λI)⁻¹ = I − V diag(σ / (σ + λ)) Vᵀ, for Σ = V diag(σ) Vᵀ.
        explained = distances(self.variances_ / (self.variances_ + self.ridge_))
        return explained - squared_distances(X, self.means_)


def _principal_axes(centred: Array) -> tuple[Array, Array]:
    """The nonzero variances and their directions, through the smaller of the two Gram matrices."""
    is_wide = centred.shape[1] > len(centred)
    squares, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    kept = squares > _SMALLEST_VARIANCE * max(squares[-1], _SMALLEST_VARIANCE)
    squares, axes = squares[kept], vectors[:, kept].T
    return squares / len(centred), (axes / np.sqrt(squares)[:, None]) @ centred if is_wide else axes
