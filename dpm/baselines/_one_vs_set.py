"""The 1-vs-Set machine: a slab between two parallel planes for each class.

The planes A ≤ f ≤ Ω lie on training scores of a linear SVM f. With w = Ω − A, w⁺ the range of the
positives' scores and F the training F1 of "inside the slab", a greedy search lowers the risk

    R = max(1, w / w⁺) + max(1, w⁺ / w) + 2 / F.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dpm._support.checks import check_between
from dpm.baselines._base import Array, Baseline
from dpm.baselines._machines import solve_one_vs_rest
from dpm.kernels import linear_kernel

_THINNEST = 1e-4


class OneVsSetMachine(Baseline):
    """The 1-vs-Set machine (Scheirer et al. 2013), which bounds a linear SVM on its far side.

    Parameters
    ----------
    C : float, default=1
    near_pressure : float, default=0
        Lowers a near plane that lies on a positive by half this share of the gap to the negative
        below it.
    far_pressure : float, default=0
        Raises a far plane that lies on the highest score by half this share of the range of the
        positives.
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        near_pressure: float = 0.0,
        far_pressure: float = 0.0,
        false_reject_rate: float | None = None,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.near_pressure = near_pressure
        self.far_pressure = far_pressure
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        check_between("near_pressure", self.near_pressure, 0)
        check_between("far_pressure", self.far_pressure, 0)
        solution = solve_one_vs_rest(X, y, self.C, gamma=None)
        self.coef_, self.intercept_ = solution.coef @ X, solution.intercept
        scores = self._svm_values(X)
        planes = [self._place_planes(column, y == k) for k, column in enumerate(scores.T)]
        self.near_planes_, self.far_planes_ = np.transpose(planes)

    def _svm_values(self, X: Array) -> Array:
        # Planes lie exactly on training scores, so rounding must not vary with the batch.
        return linear_kernel(X, self.coef_) + self.intercept_

    def _place_planes(self, scores: Array, positive: Array) -> tuple[float, float]:
        order = np.argsort(scores, kind="stable")
        scores, positive = scores[order], positive[order]
        near, far = _search_slab(scores, positive)
        low, high = scores[near], scores[far]
        if near > 0 and positive[near] and not positive[near - 1]:
            low -= self.near_pressure / 2 * (scores[near] - scores[near - 1])
        if far == len(scores) - 1:
            high += self.far_pressure / 2 * np.ptp(scores[positive])
        return low, high

    def _class_scores(self, X: Array) -> Array:
        f = self._svm_values(X)
        widths = np.maximum(self.far_planes_ - self.near_planes_, _THINNEST)
        return np.minimum(f - self.near_planes_, self.far_planes_ - f) / widths

    def _published_threshold(self) -> float:
        return 0.0


def _search_slab(scores: Array, positive: Array) -> tuple[int, int]:
    """Return the positions of the two planes among the sorted scores."""
    positives_before = np.r_[0, np.cumsum(positive)]
    positive_range = max(np.ptp(scores[positive]), _THINNEST)

    def risk(planes: tuple[int, int]) -> float:
        near, far = planes
        if not 0 <= near <= far < len(scores):
            return np.inf
        hits = positives_before[far + 1] - positives_before[near]
        f1 = 2 * hits / (far - near + 1 + positives_before[-1])
        ratio = max(scores[far] - scores[near], _THINNEST) / positive_range
        return max(1, ratio) + max(1, 1 / ratio) + 2 / f1 if hits else np.inf

    far = min(np.flatnonzero(positive)[-1] + 1, len(scores) - 1)
    near = min(np.flatnonzero(~positive & (scores < 0)).max(initial=0), far)
    while True:
        best = min([(near - 1, far), (near + 1, far), (near, far - 1), (near, far + 1)], key=risk)
        if risk(best) >= risk((near, far)):
            return near, far
        near, far = best
