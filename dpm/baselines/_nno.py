"""Nearest Non-Outlier: the nearest class mean under a learned metric, if it is near enough."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from dpm._support.checks import check_positive, check_whole
from dpm.baselines._base import Array, Baseline, class_means
from dpm.kernels import squared_distances

_BATCH = 100
_CLASS_SPLITS = 3
_LEAST_RECALL = 0.9


class NearestNonOutlier(Baseline):
    """NNO (Bendale and Boult 2015), with the score 1 - ||W (x - mean)|| / tau.

    The radius tau is the average over three splits in which a third of the classes plays the
    unknown; each takes the radius with the best F1 among those that keep 90% of the others.

    Parameters
    ----------
    n_components : int or None, default=512
        Rows of the projection W. None learns no metric (W = I), which simplifies the method.
    standardize : bool, default=True
        Scale each column to unit variance. False scales all columns by one factor.
    n_steps : int, default=1000
        Gradient steps on batches of 100 samples.
    learning_rate : float, default=0.001
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`.
    """

    def __init__(
        self,
        n_components: int | None = 512,
        *,
        standardize: bool = True,
        n_steps: int = 1000,
        learning_rate: float = 0.001,
        false_reject_rate: float | None = None,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        rng = check_random_state(self.random_state)
        scaler = StandardScaler().fit(X)
        scale = scaler.scale_ if self.standardize else np.sqrt([scaler.var_.mean() or 1.0])
        self.center_, self.scale_ = scaler.mean_.astype(X.dtype), scale.astype(X.dtype)
        self.projection_: Array | None = None
        if self.n_components is not None:
            check_whole("n_components", self.n_components, 1)
            start = rng.normal(0, 0.1, (self.n_components, X.shape[1])).astype(X.dtype)
            self.projection_ = self._learn_projection(start, self._embed(X), y, rng)
        embedded = self._embed(X)
        self.means_ = class_means(embedded, y)
        self.tau_ = _choose_radius(self._distances(embedded), y, rng)

    def _learn_projection(self, W: Array, X: Array, y: Array, rng: np.random.RandomState) -> Array:
        """Descend the cross-entropy of softmax_k(−‖W (x − μ_k)‖²)."""
        check_whole("n_steps", self.n_steps, 0)
        check_positive("learning_rate", self.learning_rate)
        means = class_means(X, y)
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(self.n_steps):
                batch = rng.randint(len(X), size=_BATCH)
                W -= self.learning_rate * metric_gradient(W, means, X[batch], y[batch])
        if not np.isfinite(W).all():
            raise ValueError("The metric diverged; lower learning_rate.")
        return W

    def _embed(self, X: Array) -> Array:
        scaled = (X - self.center_) / self.scale_
        return scaled if self.projection_ is None else scaled @ self.projection_.T

    def _distances(self, embedded: Array) -> Array:
        return np.sqrt(squared_distances(embedded, self.means_.astype(embedded.dtype)))

    def _class_scores(self, X: Array) -> Array:
        return 1 - self._distances(self._embed(X)) / self.tau_

    def _published_threshold(self) -> float:
        return 0.0


def metric_gradient(W: Array, means: Array, X: Array, y: Array) -> Array:
    """The gradient in W of the mean cross-entropy.

    ‖W x‖² is the same for all classes and cancels, so the samples are never projected: with
    M = μ Wᵀ the logits are 2 x Wᵀ M_k − ‖M_k‖², and every product has a side of only K.
    """
    projected = means @ W.T
    errors = softmax(2 * X @ (projected @ W).T - np.sum(projected**2, axis=1), axis=1)
    errors[np.arange(len(y)), y] -= 1
    errors *= 2 / len(y)
    pull = errors.T @ X
    return np.vstack([projected, pull @ W.T]).T @ np.vstack(
        [pull - errors.sum(axis=0)[:, None] * means, means]
    )


def _choose_radius(distances: Array, y: Array, rng: np.random.RandomState) -> float:
    # A sample draws its own class's mean towards it; this is its distance to the mean of the rest.
    sizes = np.bincount(y)
    distances[np.arange(len(y)), y] *= (sizes / np.maximum(sizes - 1, 1))[y]
    radii = []
    for _ in range(_CLASS_SPLITS):
        kept = rng.permutation(len(sizes))[max(len(sizes) // 3, 1) :]
        nearest = distances[:, kept].min(axis=1)
        order = np.argsort(nearest)
        known_accepted = np.cumsum(np.isin(y[order], kept))
        n_known = known_accepted[-1]
        f1 = 2 * known_accepted / (np.arange(1, len(y) + 1) + n_known)
        radii.append(nearest[order[np.argmax(f1 * (known_accepted >= _LEAST_RECALL * n_known))]])
    return float(np.mean(radii)) or 1.0
