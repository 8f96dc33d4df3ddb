"""OpenMax: part of each leading logit is moved to an unknown class.

With v the logits, r_k the rank of class k and G_k a Weibull fitted to the largest distances between
the class's logits and their mean μ_k,

    u_k = G_k(d(v, μ_k)) · max(α + 1 − r_k, 0) / α,    v′_k = v_k (1 − u_k),    v′_0 = Σ v_k u_k,

and the probabilities are the softmax of all K + 1. This is the authors' program; their paper prints
other weights.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from dpm._support.checks import check_positive, check_whole
from dpm.baselines._base import Array, Baseline
from dpm.baselines._top_score import classifier_scores, fit_classifier
from dpm.baselines._weibull import fit_tail, join
from dpm.kernels import squared_distances

_SHIFT = 10_000


class OpenMax(Baseline):
    """OpenMax (Bendale and Boult 2016) on the logits of any classifier.

    The score is the highest probability of a known class. Where the unknown class wins, its
    probability is subtracted, which makes the score negative.

    Parameters
    ----------
    estimator : classifier, optional
        Its ``decision_function`` gives the logits. By default logistic regression, which stands
        in for a network's last layer.
    tail_size : int, default=20
    alpha : int, default=10
        How many of the leading classes are revised; at most all.
    euclidean_scale : float, default=200
        The distance is Euclidean / this + cosine. The default suits ImageNet's logits.
    threshold : float, default=0
        The probability that the best known class must exceed.
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`.
    """

    _scores_are_probabilities = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        tail_size: int = 20,
        alpha: int = 10,
        euclidean_scale: float = 200.0,
        threshold: float = 0.0,
        false_reject_rate: float | None = None,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.tail_size = tail_size
        self.alpha = alpha
        self.euclidean_scale = euclidean_scale
        self.threshold = threshold
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        check_whole("tail_size", self.tail_size, 1)
        check_whole("alpha", self.alpha, 1)
        check_positive("euclidean_scale", self.euclidean_scale)
        estimator = LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator
        self.estimator_ = fit_classifier(estimator, X, y, self.random_state)
        logits = classifier_scores(self.estimator_, X)
        right = logits.argmax(axis=1) == y
        # A class that the classifier never gets right is described by all of its samples.
        members = [(y == k) & (right | ~right[y == k].any()) for k in range(logits.shape[1])]
        self.means_ = np.stack([logits[rows].mean(axis=0) for rows in members])
        distances = self._distances(logits)
        self.tails_ = join(
            fit_tail(distances[rows, k], self.tail_size, _SHIFT) for k, rows in enumerate(members)
        )

    def _distances(self, logits: Array) -> Array:
        euclidean = np.sqrt(squared_distances(logits, self.means_))
        return euclidean / self.euclidean_scale + 1 - normalize(logits) @ normalize(self.means_).T

    def _class_scores(self, X: Array) -> Array:
        logits = classifier_scores(self.estimator_, X)
        alpha = min(self.alpha, logits.shape[1])
        classes_ahead = np.argsort(np.argsort(-logits, axis=1), axis=1)
        weights = np.maximum(alpha - classes_ahead, 0) / alpha
        moved = logits * weights * self.tails_.cdf(self._distances(logits))
        return softmax(np.column_stack([logits - moved, moved.sum(axis=1)]), axis=1)[:, :-1]

    def _confidence(self, X: Array, class_scores: Array) -> Array:
        best, unknown = class_scores.max(axis=1), 1 - class_scores.sum(axis=1)
        return np.where(unknown > best, best - unknown, best)

    def _published_threshold(self) -> float:
        return self.threshold
