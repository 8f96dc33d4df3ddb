"""The Extreme Value Machine: a radial probability of inclusion around each training sample."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from dpm._support.checks import check_positive, check_share, check_whole
from dpm._support.memory import row_blocks
from dpm.baselines._base import Array, Baseline
from dpm.baselines._weibull import Weibull, fit_tail, fit_weibull, join
from dpm.kernels import squared_distances

# The paper's fit takes logarithms of the margins, which a duplicate in another class makes zero.
_SMALLEST_MARGIN = 1e-12


class ExtremeValueMachine(Baseline):
    """EVM (Rudd et al. 2018).

    Each training sample gets a Weibull fitted to its smallest margins, the scaled distances to
    other classes. A class's score is the mean of its few highest probabilities of inclusion.

    Parameters
    ----------
    tail_size : int, default=50
    cover_threshold : float or None, default=0.5
        Keep only enough samples to include all classmates with this probability; None keeps all.
    n_fused : int, default=4
        How many probabilities are averaged.
    margin_scale : float, default=0.5
    metric : {"euclidean", "cosine"}, default="euclidean"
    variant : {"code", "paper"}, default="code"
        The authors' program fits the negated margins after a shift by 1, which makes it depend on
        the data's scale. Their paper fits the margins as they are.
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`. EVM has no threshold of its own.
    """

    _scores_are_probabilities = True

    def __init__(
        self,
        tail_size: int = 50,
        *,
        cover_threshold: float | None = 0.5,
        n_fused: int = 4,
        margin_scale: float = 0.5,
        metric: str = "euclidean",
        variant: str = "code",
        false_reject_rate: float | None = 0.05,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.tail_size = tail_size
        self.cover_threshold = cover_threshold
        self.n_fused = n_fused
        self.margin_scale = margin_scale
        self.metric = metric
        self.variant = variant
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        self._check_parameters()
        kept, fits = [], []
        for k in range(y.max() + 1):
            rows, others = np.flatnonzero(y == k), X[y != k]
            fit = join(
                self._fit_margins(self.margin_scale * self._distances(X[rows[block]], others))
                for block in row_blocks(len(rows), 32 * len(others))
            )
            chosen = np.arange(len(rows))
            if self.cover_threshold is not None:
                inclusion = self._inclusion(fit, self._distances(X[rows], X[rows]))
                chosen = _greedy_cover(self.cover_threshold <= inclusion.T)
            kept.append(rows[chosen])
            fits.append(fit.take(chosen))
        self.extreme_vectors_ = X[np.concatenate(kept)]
        self.n_extreme_vectors_ = np.array([len(rows) for rows in kept])
        self.weibulls_ = join(fits)

    def _class_scores(self, X: Array) -> Array:
        inclusion = self._inclusion(self.weibulls_, self._distances(X, self.extreme_vectors_))
        by_class = np.split(inclusion, np.cumsum(self.n_extreme_vectors_)[:-1], axis=1)
        return np.column_stack([np.sort(p)[:, -self.n_fused :].mean(axis=1) for p in by_class])

    def _distances(self, X: Array, Y: Array) -> Array:
        Y = Y.astype(X.dtype, copy=False)
        if self.metric == "cosine":
            return squared_distances(normalize(X), normalize(Y)).astype(np.float64) / 2
        return np.sqrt(squared_distances(X, Y), dtype=np.float64)

    def _fit_margins(self, margins: Array) -> Weibull:
        if self.variant == "code":
            return fit_tail(-margins, self.tail_size)
        smallest = np.sort(margins)[:, : self.tail_size]
        return fit_weibull(np.maximum(smallest, _SMALLEST_MARGIN), origin=np.zeros(len(margins)))

    def _inclusion(self, fit: Weibull, distances: Array) -> Array:
        return fit.cdf(-distances) if self.variant == "code" else fit.survival(distances)

    def _check_parameters(self) -> None:
        check_whole("tail_size", self.tail_size, 1)
        check_whole("n_fused", self.n_fused, 1)
        check_positive("margin_scale", self.margin_scale)
        if self.cover_threshold is not None:
            check_share("cover_threshold", self.cover_threshold)
        if self.metric not in ("euclidean", "cosine"):
            raise ValueError(f'metric must be "euclidean" or "cosine", got {self.metric!r}.')
        if self.variant not in ("code", "paper"):
            raise ValueError(f'variant must be "code" or "paper", got {self.variant!r}.')


def _greedy_cover(covers: Array) -> Array:
    """Choose rows until every column is covered; each sample covers itself."""
    covers = covers | np.eye(len(covers), dtype=bool)
    gains, uncovered, chosen = covers.sum(axis=1), np.ones(len(covers), dtype=bool), []
    while gains.max() > 1:
        chosen.append(gains.argmax())
        newly_covered = covers[chosen[-1]] & uncovered
        uncovered &= ~newly_covered
        gains -= covers[:, newly_covered].sum(axis=1)
    # No sample covers two of the rest, so each of those may as well stand for itself.
    return np.union1d(np.array(chosen, dtype=np.intp), np.flatnonzero(uncovered))
