"""Thresholds and p-values from the scores of held-out samples."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from dpm._support.kinds import saved_as
from dpm._support.state import expect, expect_array
from dpm.open_set._sampling import rows_with_tuning
from dpm.open_set._score import VETO_LEVEL

# Without being told, expect this share of unknowns, but reject between these shares of the known.
DEFAULT_UNKNOWN_SHARE = 0.25
DEFAULT_RATES = (0.02, 0.15)
# With no unknowns to go by, real or played.
BLIND_RATE = 0.05

_GRID = 400


@saved_as("calibration")
@dataclass(eq=False)
class Calibration:
    """What the thresholds are made from. Each array but the last has a row per known sample."""

    truth: np.ndarray
    scores: np.ndarray
    own_class_scores: np.ndarray
    correct: np.ndarray
    untouched: np.ndarray
    """Whether the score learnt nothing from the row. Only these rows carry the guarantee."""
    unknown_scores: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(
        cls, scores: np.ndarray, guesses: np.ndarray, truth: np.ndarray, untouched: np.ndarray
    ) -> Calibration:
        """From n x K scores for each class. Rows whose `truth` is -1 are the unknowns."""
        winning = scores[np.arange(len(scores)), guesses]
        rows = np.flatnonzero(truth >= 0)
        rows = rows[np.argsort(winning[rows], kind="stable")]
        return cls(
            truth[rows].astype(np.int64),
            winning[rows],
            scores[rows, truth[rows]],
            guesses[rows] == truth[rows],
            untouched[rows],
            winning[truth < 0],
        )

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """Conformal p-values of the winning classes' scores."""
        return _p_values(self.scores[self.untouched], scores)

    def p_values_per_class(self, scores: np.ndarray) -> np.ndarray:
        """For n x K scores, the largest p-value that any class gives."""
        each = [_p_values(self._of_class(k), column) for k, column in enumerate(scores.T)]
        return np.max(each, axis=0)

    def threshold_for_rate(self, rate: float) -> float:
        """The score below which the p-value is at most `rate`."""
        held_out = self.scores[self.untouched]
        return float(held_out[_rank(len(held_out), rate) - 1])

    def thresholds_per_class(self, rate: float, n_classes: int) -> np.ndarray:
        """Likewise for each class, from its own samples' scores as members of it."""
        each = (self._of_class(k) for k in range(n_classes))
        return np.array([scores[_rank(len(scores), rate) - 1] for scores in each])

    def threshold_for_share(self, share: float) -> float:
        """The threshold with the best expected Accuracy_O when `share` of samples are unknown.

        The steps of the two empirical distributions are smoothed, which steadies their maximum,
        and puts it inside the gap where they do not overlap. The unknowns are blurred most: the
        few classes that stood in for them rarely include one as like a known class as some will be.
        """
        right = self.scores[self.correct]
        both = np.concatenate([self.scores, self.unknown_scores])
        width = 0.3 * _spread(self.scores)
        # Vetoed scores can lie arbitrarily low, so the grid is partly by rank.
        grid = np.union1d(
            np.quantile(both, np.linspace(0, 1, _GRID // 2)),
            np.linspace(max(both.min(), VETO_LEVEL) - 8 * width, both.max(), _GRID // 2),
        )
        kept = (
            1 - _smooth_cdf(right, grid, width * len(self.scores) ** -0.2)
        ) * self.correct.mean()
        caught = _smooth_cdf(self.unknown_scores, grid, width)
        return float(grid[np.argmax((1 - share) * kept + share * caught)])

    def default_threshold(self) -> float:
        """A threshold that settles as samples are added, rather than sinking with their minimum."""
        if len(self.unknown_scores):
            lowest, highest = map(self._quantile, DEFAULT_RATES)
            threshold = min(max(self.threshold_for_share(DEFAULT_UNKNOWN_SHARE), lowest), highest)
        else:
            threshold = self._quantile(BLIND_RATE)
        return max(threshold, VETO_LEVEL)

    def _quantile(self, rate: float) -> float:
        """About `rate` of new known samples fall below this, however few there are to go by."""
        rank = rate * (len(self.scores) + 1)
        if rank < 1:  # Beyond the lowest score, assume an exponential tail.
            return float(self.scores[0] + 0.5 * _spread(self.scores) * math.log(rank))
        return float(np.quantile(self.scores, rate, method="weibull"))

    def _of_class(self, k: int) -> np.ndarray:
        return np.sort(self.own_class_scores[self.untouched & (self.truth == k)])

    def _check_state(self) -> None:
        shape = expect_array(self.truth, "i", (None,)).shape
        expect_array(self.scores, "f", shape)
        expect_array(self.own_class_scores, "f", shape)
        expect_array(self.correct, "b", shape)
        expect_array(self.untouched, "b", shape)
        expect_array(self.unknown_scores, "f", (None,))
        expect(len(self.truth) > 0 and self.truth.min() >= 0, "known samples to calibrate with")
        expect((np.diff(self.scores) >= 0).all(), "calibration scores in ascending order")


def check_enough_rows(
    rate: float, per_class: bool, classes: np.ndarray, truth: np.ndarray, untouched: np.ndarray
) -> None:
    """Raise an error that says how many samples `rate` needs, if there are too few."""
    needed = math.ceil(1 / rate - 1e-9) - 1
    counts = np.bincount(truth[untouched & (truth >= 0)], minlength=len(classes))
    have = int(counts.min() if per_class else counts.sum())
    if _rank(have, rate) >= 1:
        return
    scope, holder = "", "there are"
    if per_class:
        scope, holder = " of each class", f"class {classes.tolist()[counts.argmin()]!r} has"
    if untouched[truth >= 0].all():
        advice = "Calibrate with more"
    else:
        total = rows_with_tuning(needed) if per_class else f"about {rows_with_tuning(needed)}"
        advice = (
            f"A quarter of the samples are set aside to tune the score, so fit on {total} or "
            f"more{scope}, call calibrate with {needed} new ones{scope}"
        )
    raise ValueError(
        f"false_reject_rate={rate:g} needs at least {needed} known samples{scope} to set the "
        f"threshold, but {holder} {have}. {advice}, or ask for a rate of at least 1/{have + 1}."
    )


def _rank(n: int, rate: float) -> int:
    """The largest k with k / (n + 1) <= rate, rounded just as the p-values are."""
    return int(np.searchsorted(np.arange(1, n + 1) / (n + 1), rate, side="right"))


def _p_values(ascending: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return (np.searchsorted(ascending, scores, side="right") + 1) / (len(ascending) + 1)


def _spread(scores: np.ndarray) -> float:
    """A standard deviation that vetoed scores cannot inflate."""
    return max(float(np.maximum(scores, VETO_LEVEL).std()), 0.1)


def _smooth_cdf(values: np.ndarray, grid: np.ndarray, width: float) -> np.ndarray:
    if not len(values):
        return np.zeros(len(grid))
    summary = np.sort(values)[:: 1 + len(values) // 4000]
    return expit((grid[:, None] - summary) / width).mean(axis=1)
