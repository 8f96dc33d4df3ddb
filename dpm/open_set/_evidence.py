"""What is observed about a sample, and the cues for being known that follow from it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dpm._support.memory import row_blocks

CUES = ("score", "lead", "nearness", "centrality")


class Evidence(NamedTuple):
    """Observations about n samples, for K classes."""

    scores: np.ndarray
    """n x K scores of the classifier."""
    distances: np.ndarray | None = None
    """n x K x 2 distances: to each class's nearest training sample, and to its mean."""
    background: np.ndarray | None = None
    """n scores for "none of these", if the classifier was shown examples of that."""

    @classmethod
    def of(cls, scores: np.ndarray, n_classes: int) -> Evidence:
        """From a score for each class, perhaps followed by one for "none of these"."""
        background = scores[:, n_classes] if scores.shape[1] > n_classes else None
        return cls(scores[:, :n_classes], None, background)

    @classmethod
    def join(cls, blocks: Iterable[Evidence]) -> Evidence:
        """The evidence about all the samples of `blocks`."""
        parts: Iterator[Any] = zip(*blocks, strict=True)
        return cls._make(None if part[0] is None else np.concatenate(part) for part in parts)

    def take(self, rows: np.ndarray | slice) -> Evidence:
        """The evidence about some of the samples."""
        return Evidence._make(None if part is None else part[rows] for part in self)

    def blocks(self) -> Iterator[tuple[slice, Evidence]]:
        """The evidence in blocks of rows, small enough to take their `cues`."""
        for rows in row_blocks(len(self.scores), 32 * len(CUES) * self.scores.shape[1]):
            yield rows, self.take(rows)

    def cues(self) -> np.ndarray:
        """Return the `CUES` for each sample being of each class, n x K x 4. Higher is surer.

        They are the class's score, its lead over the best other class, and minus the two
        distances. Those that cannot be had are zero.
        """
        cues = np.zeros((*self.scores.shape, len(CUES)))
        cues[..., 0] = self.scores
        if self.scores.shape[1] > 1:
            cues[..., 1] = self.scores - _best_rival(self.scores)
        if self.distances is not None:
            cues[..., 2:] = -self.distances
        return cues

    def winning_cues(self) -> np.ndarray:
        """The cues for the class with the largest score, n x 4."""
        winning = np.empty((len(self.scores), len(CUES)))
        for rows, part in self.blocks():
            winning[rows] = part.cues()[np.arange(len(part.scores)), part.scores.argmax(axis=1)]
        return winning


def _best_rival(values: np.ndarray) -> np.ndarray:
    """For each entry, the largest of the other entries in its row."""
    second, first = np.partition(values, -2, axis=1)[:, -2:].T
    return np.where(values == first[:, None], second[:, None], first[:, None])
