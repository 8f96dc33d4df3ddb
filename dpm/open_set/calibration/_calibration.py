"""Thresholds and p-values from the scores of held-out samples."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dpm._support.checks import check_between, check_share, check_whole
from dpm._support.kinds import saved_as
from dpm._support.sampling import rows_with_tuning
from dpm._support.state import expect, expect_array
from dpm.open_set.calibration._conformal import conformal_p_values, conformal_threshold, shortfall
from dpm.open_set.scorers import VETO_LEVEL, Evidence, KnownScore


@saved_as("threshold-settings")
@dataclass(frozen=True)
class ThresholdSettings:
    """The constants behind the thresholds. A model keeps its own, for `set_threshold`."""

    default_share: float = 0.25
    """Without being told, expect this share of unknowns,"""
    lowest_rate: float = 0.02
    highest_rate: float = 0.15
    """but reject between these shares of the known."""
    rate_without_unknowns: float = 0.05
    floor: float = VETO_LEVEL
    """Scores below this are vetoed."""
    bandwidth: float = 0.3
    """For smoothing the scores' distributions, in their standard deviations."""
    tail_scale: float = 0.5
    """Of the exponential tail assumed below the lowest score, likewise."""
    least_spread: float = 0.1
    grid_size: int = 400

    def _check_state(self) -> None:
        for name in "default_share", "lowest_rate", "highest_rate", "rate_without_unknowns":
            check_share(name, getattr(self, name))
        for name in "bandwidth", "tail_scale", "least_spread":
            check_between(name, getattr(self, name), 1e-6, 1000)
        check_between("floor", self.floor, -1000, 0)
        check_whole("grid_size", self.grid_size, 2, 10_000)


_VERSION_1_SETTINGS = ThresholdSettings(
    default_share=0.25,
    lowest_rate=0.02,
    highest_rate=0.15,
    rate_without_unknowns=0.05,
    floor=-6.0,
    bandwidth=0.3,
    tail_scale=0.5,
    least_spread=0.1,
    grid_size=400,
)


@saved_as("calibration", implied={"settings": _VERSION_1_SETTINGS})
@dataclass(eq=False)
class Calibration:
    """What the thresholds are made from. The first five arrays have a row per known sample."""

    truth: np.ndarray
    scores: np.ndarray
    own_class_scores: np.ndarray
    correct: np.ndarray
    untouched: np.ndarray
    """Whether the score learnt nothing from the row. Only these rows carry the guarantee."""
    unknown_scores: np.ndarray
    settings: ThresholdSettings

    @classmethod
    def of(
        cls,
        score: KnownScore,
        evidence: Evidence,
        truth: np.ndarray,
        untouched: np.ndarray,
        settings: ThresholdSettings,
    ) -> Calibration:
        """From held-out evidence. Rows whose `truth` is -1 are the unknowns."""
        guesses = evidence.guesses
        winning, own = score.as_members_of(evidence, np.column_stack([guesses, truth])).T
        rows = np.flatnonzero(truth >= 0)
        rows = rows[np.argsort(winning[rows], kind="stable")]
        return cls(
            truth[rows].astype(np.int64),
            winning[rows],
            own[rows],
            guesses[rows] == truth[rows],
            untouched[rows],
            winning[truth < 0],
            settings,
        )

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """Conformal p-values of the winning classes' scores."""
        return conformal_p_values(self.scores[self.untouched], scores)

    def p_values_per_class(self, scores: np.ndarray) -> np.ndarray:
        """For n x K scores, the largest p-value that any class gives."""
        each = [conformal_p_values(self._of_class(k), column) for k, column in enumerate(scores.T)]
        return np.max(each, axis=0)

    def share_rejected(self, threshold: float | np.ndarray) -> float:
        """Of the known samples. With a threshold for each class, at most this share."""
        if isinstance(threshold, np.ndarray):
            return float(np.mean(self.own_class_scores < threshold[self.truth]))
        return float(np.mean(self.scores < threshold))

    def threshold_for_rate(self, rate: float) -> float:
        """The score below which the p-value is at most `rate`."""
        return conformal_threshold(self.scores[self.untouched], rate)

    def thresholds_per_class(self, rate: float, n_classes: int) -> np.ndarray:
        """Likewise for each class, from its own samples' scores as members of it."""
        return np.array([conformal_threshold(self._of_class(k), rate) for k in range(n_classes)])

    def threshold_for_share(self, share: float) -> float:
        """The threshold with the best expected Accuracy_O when `share` of samples are unknown.

        The steps of the two empirical distributions are smoothed, which steadies their maximum,
        and puts it inside the gap where they do not overlap. The unknowns are blurred most: the
        few classes that stood in for them rarely include one as like a known class as some will be.
        """
        right = self.scores[self.correct]
        both = np.concatenate([self.scores, self.unknown_scores])
        width, steps = self.settings.bandwidth * self._spread(), self.settings.grid_size // 2
        # Vetoed scores can lie arbitrarily low, so the grid is partly by rank.
        grid = np.union1d(
            np.quantile(both, np.linspace(0, 1, steps)),
            np.linspace(max(both.min(), self.settings.floor) - 8 * width, both.max(), steps),
        )
        accepted = 1 - _smooth_cdf(right, grid, width * len(self.scores) ** -0.2)
        kept = accepted * self.correct.mean()
        caught = _smooth_cdf(self.unknown_scores, grid, width)
        return float(grid[np.argmax((1 - share) * kept + share * caught)])

    def default_threshold(self) -> float:
        """A threshold that settles as samples are added, rather than sinking with their minimum."""
        settings = self.settings
        if len(self.unknown_scores):
            lowest, highest = map(self._quantile, (settings.lowest_rate, settings.highest_rate))
            threshold = min(max(self.threshold_for_share(settings.default_share), lowest), highest)
        else:
            threshold = self._quantile(settings.rate_without_unknowns)
        return max(threshold, float(settings.floor))

    def _quantile(self, rate: float) -> float:
        """About `rate` of new known samples fall below this, however few there are to go by."""
        rank = rate * (len(self.scores) + 1)
        if rank < 1:
            tail = self.settings.tail_scale * self._spread()
            return float(self.scores[0] + tail * math.log(rank))
        return float(np.quantile(self.scores, rate, method="weibull"))

    def _spread(self) -> float:
        """A standard deviation that vetoed scores cannot inflate."""
        spread = float(np.maximum(self.scores, self.settings.floor).std())
        return max(spread, self.settings.least_spread)

    def _of_class(self, k: int) -> np.ndarray:
        return np.sort(self.own_class_scores[self.untouched & (self.truth == k)])

    def _check_state(self) -> None:
        shape = expect_array(self.truth, "i", (None,)).shape
        expect_array(self.scores, "f", shape)
        expect_array(self.own_class_scores, "f", shape)
        expect_array(self.correct, "b", shape)
        expect_array(self.untouched, "b", shape)
        expect_array(self.unknown_scores, "f", (None,))
        expect(isinstance(self.settings, ThresholdSettings), "settings for the thresholds")
        expect(len(self.truth) > 0 and self.truth.min() >= 0, "known samples to calibrate with")
        expect((np.diff(self.scores) >= 0).all(), "calibration scores in ascending order")


class TooFewForRate(ValueError):
    """There are too few held-out samples for the false-reject rate."""


def check_enough_rows(
    rate: float, per_class: bool, classes: np.ndarray, truth: np.ndarray, untouched: np.ndarray
) -> None:
    """Raise an error that says how many samples `rate` needs, if there are too few."""
    counts = np.bincount(truth[untouched & (truth >= 0)], minlength=len(classes))
    have = int(counts.min() if per_class else counts.sum())
    needed = have + shortfall(have, rate)
    if needed == have:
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
    raise TooFewForRate(
        f"false_reject_rate={rate:g} needs at least {needed} known samples{scope} to set the "
        f"threshold, but {holder} {have}. {advice}, or ask for a rate of at least 1/{have + 1}."
    )


def _smooth_cdf(values: np.ndarray, grid: np.ndarray, width: float) -> np.ndarray:
    if not len(values):
        return np.zeros(len(grid))
    summary = np.sort(values)[:: 1 + len(values) // 4000]
    return expit((grid[:, None] - summary) / width).mean(axis=1)
