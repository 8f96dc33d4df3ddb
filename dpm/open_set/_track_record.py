"""What a fit keeps of its cross-validation, so that `Quality` can follow the threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from dpm._support.intervals import Interval, wilson_interval
from dpm._support.kinds import saved_as
from dpm._support.state import expect, expect_array
from dpm.open_set._quality import Confusion, Quality

_MOST_CONFUSIONS = 10
_UPPER_LEVEL = 0.95  # Of a 90% interval.


@saved_as("track-record")
@dataclass(eq=False)
class TrackRecord:
    """How the training samples fared when they were held out."""

    sizes: np.ndarray
    n_right: int
    n_groups: int
    """Samples of one group tend to be right or wrong together, and so count as one."""
    confusions: np.ndarray
    """Rows of a class, a wrong guess, and how often it was made."""
    stranger_scores: np.ndarray
    stranger_classes: np.ndarray
    """The scores of samples whose class was left out, and those classes."""

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        guesses: np.ndarray,
        groups: np.ndarray,
        n_classes: int,
        strangers: tuple[np.ndarray, np.ndarray],
    ) -> TrackRecord:
        """From held-out guesses for samples of known classes."""
        sizes, wrong = np.bincount(truth, minlength=n_classes), guesses != truth
        pairs, counts = np.unique(
            np.column_stack([truth, guesses])[wrong], axis=0, return_counts=True
        )
        worst = np.argsort(-counts / sizes[pairs[:, 0]], kind="stable")[:_MOST_CONFUSIONS]
        confusions = np.column_stack([pairs, counts])[worst]
        return cls(sizes, int((~wrong).sum()), len(np.unique(groups)), confusions, *strangers)

    def quality(
        self, classes: np.ndarray, threshold: float | np.ndarray | None, rejected: float | None
    ) -> Quality:
        """The figures at this `threshold`, at which a share of known samples is `rejected`."""
        names, sizes = classes.tolist(), self.sizes.tolist()
        accuracy = self.n_right / sum(sizes)
        caught = interval = None
        if threshold is not None and len(self.stranger_scores):
            caught, interval = self._caught(threshold)
        confused = [
            Confusion(names[label], names[guess], count, sizes[label])
            for label, guess, count in self.confusions.tolist()
        ]
        return Quality(
            accuracy,
            _wilson(accuracy, self.n_groups, self.n_groups),
            caught,
            interval,
            rejected,
            confused,
            dict(zip(names, sizes, strict=True)),
        )

    def _caught(self, threshold: float | np.ndarray) -> tuple[float, Interval]:
        """A class of strangers is mostly caught or mostly missed, so the classes are the sample."""
        # With a threshold for each class, a stranger is as likely to meet any of them.
        thresholds = np.sort(np.atleast_1d(threshold))
        below = 1 - np.searchsorted(thresholds, self.stranger_scores, side="right") / len(
            thresholds
        )
        classes = np.unique(self.stranger_classes, return_inverse=True)[1]
        shares = np.bincount(classes, below) / np.bincount(classes)
        share, n_samples = float(shares.mean()), float(len(below))
        if len(shares) > 1 and (variance := shares.var(ddof=1) / len(shares)):
            n_samples = min(n_samples, share * (1 - share) / variance)
        # The strangers to come are again of a few classes, which doubles the variance.
        return share, _wilson(share, n_samples / 2, len(shares))

    def _check_state(self) -> None:
        n_classes = len(expect_array(self.sizes, "i", (None,)))
        expect(n_classes and self.sizes.min() >= 0, "the sizes of the classes")
        total = sum(self.sizes.tolist())
        expect(type(self.n_right) is int and 0 <= self.n_right <= total, "a count of right guesses")
        expect(type(self.n_groups) is int and 0 < self.n_groups <= total, "a count of groups")
        pairs = expect_array(self.confusions, "i", (None, 3))[:, :2]
        expect(((pairs >= 0) & (pairs < n_classes)).all(), "confusions among the classes")
        expect_array(
            self.stranger_classes, "i", expect_array(self.stranger_scores, "f", (None,)).shape
        )


def _wilson(share: float, n_samples: float, n_independent: int) -> Interval:
    """Wilson's score interval, with Student's quantile for a variance known from so few."""
    return wilson_interval(
        share, n_samples, float(stdtrit(max(n_independent - 1, 1), _UPPER_LEVEL))
    )
