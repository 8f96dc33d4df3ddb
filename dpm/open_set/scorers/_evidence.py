"""What is observed about a sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dpm._support.memory import row_blocks


class Evidence(NamedTuple):
    """Observations about n samples, for K classes."""

    scores: np.ndarray
    """n x K scores of the classifier."""
    to_nearest: np.ndarray | None = None
    """n x K distances to each class's nearest training sample, if the samples are numbers."""
    to_centre: np.ndarray | None = None
    """n x K Mahalanobis distances to each class's mean, likewise."""
    background: np.ndarray | None = None
    """n scores for "none of these", if the classifier was shown examples of that."""
    classes: np.ndarray | None = None
    """Where each sample has columns for a shortlist of the classes only: which those are."""

    @classmethod
    def of(cls, scores: np.ndarray, n_classes: int) -> Evidence:
        """From a score for each class, perhaps followed by one for "none of these"."""
        background = scores[:, n_classes] if scores.shape[1] > n_classes else None
        return cls(scores[:, :n_classes], background=background)

    @classmethod
    def join(cls, blocks: Iterable[Evidence]) -> Evidence:
        """The evidence about all the samples of `blocks`."""
        parts: Iterator[Any] = zip(*blocks, strict=True)
        return cls._make(None if part[0] is None else np.concatenate(part) for part in parts)

    def with_distances(self, distances: np.ndarray | None) -> Evidence:
        """The same, with both kinds of distance from an n x K x 2 array."""
        if distances is None:
            return self
        return self._replace(to_nearest=distances[..., 0], to_centre=distances[..., 1])

    @property
    def guesses(self) -> np.ndarray:
        """Each sample's class with the largest score."""
        best = self.scores.argmax(axis=1)
        return best if self.classes is None else self.classes[np.arange(len(best)), best]

    def columns_of(self, classes: np.ndarray) -> np.ndarray:
        """The column that stands for each class in each sample's row of `classes`."""
        if self.classes is None:
            return classes
        return (self.classes[:, None] == classes[..., None]).argmax(axis=2)

    def take(self, rows: np.ndarray | slice) -> Evidence:
        """The evidence about some of the samples."""
        return Evidence._make(None if part is None else part[rows] for part in self)

    def blocks(self) -> Iterator[tuple[slice, Evidence]]:
        """The evidence in blocks of rows, small enough to compute cues from."""
        for rows in row_blocks(len(self.scores), 128 * self.scores.shape[1]):
            yield rows, self.take(rows)
