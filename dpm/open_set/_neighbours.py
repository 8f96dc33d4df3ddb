"""Distances from a sample to the training samples of each class."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dpm._support.folds import Fold
from dpm._support.kinds import saved_as
from dpm._support.memory import paged, row_blocks
from dpm._support.state import expect, expect_array
from dpm._support.tasks import run_tasks
from dpm.kernels import squared_distances
from dpm.open_set._centres import Centres
from dpm.open_set._sampling import sample_per_class
from dpm.open_set._sketch import FARTHEST, coarse_width, coarsen

MAX_REFERENCES = 10_000
MAX_REFERENCE_VALUES = 4_000_000  # So that wide samples add at most 16 MB of float32 to a model.


@saved_as("references")
@dataclass(eq=False)
class References:
    """Training samples in a `Space`, coarsened and class after class, and the classes' centres."""

    points: np.ndarray
    counts: np.ndarray
    centres: Centres

    @classmethod
    def of(
        cls, points: np.ndarray, truth: np.ndarray, rows: np.ndarray, n_classes: int
    ) -> References:
        """Keep the given `rows`, which all belong to known classes."""
        with paged(points):
            kept = points[rows[np.argsort(truth[rows], kind="stable")]]
        counts = np.bincount(truth[rows], minlength=n_classes).astype(np.int64)
        coarse = coarsen(kept).copy()
        return cls(coarse, counts, Centres.of(kept, counts))

    def distances(self, points: np.ndarray) -> np.ndarray:
        """The distances from each point to each class's nearest sample and mean, n x K x 2."""
        present = self.counts > 0
        starts = (self.counts.cumsum() - self.counts)[present]
        points = points.astype(self.points.dtype, copy=False)
        squares = np.zeros((len(points), len(self.counts), 2))
        for rows in row_blocks(len(points), 32 * (len(self.points) + points.shape[1])):
            to_samples = squared_distances(coarsen(points[rows]), self.points)
            squares[rows, present, 0] = np.minimum.reduceat(to_samples, starts, axis=1)
            squares[rows, present, 1] = self.centres.squared_distances(points[rows])[:, present]
        # A fold can lack a class, which is then no nearer than any other.
        squares[:, ~present] = squares.max(axis=1, keepdims=True)
        return np.sqrt(np.maximum(squares, 0.0))

    def _check_state(self) -> None:
        expect_array(self.counts, "i", (None,))
        expect(isinstance(self.centres, Centres), "the classes' centres")
        means = expect_array(self.centres.means, "f", (len(self.counts), None))
        expect_array(self.points, "f", (None, coarse_width(means.shape[1])))
        counts = self.counts.tolist()
        expect(min(counts, default=0) > 0, "a reference sample for every class")
        expect(sum(counts) == len(self.points), "as many reference samples as their counts say")
        expect((np.abs(self.points) <= 100 * FARTHEST).all(), "reference samples within range")


def measure_out_of_fold(
    points: np.ndarray,
    truth: np.ndarray,
    folds: list[Fold],
    rng: np.random.RandomState,
    n_jobs: int | None,
) -> tuple[References, np.ndarray]:
    """Choose the references. Return them, and each row's distances to those outside its fold."""
    n_classes = int(truth.max()) + 1
    kept = sample_per_class(
        truth, min(MAX_REFERENCES, MAX_REFERENCE_VALUES // coarse_width(points.shape[1])), rng
    )
    distances = np.empty((len(points), n_classes, 2))
    splits = [(np.intersect1d(train, kept), test) for train, test in folds]
    if not all(len(train) for train, _ in splits):
        raise ValueError("One fold holds every sample of a known class. Use more groups.")
    measured = measure_splits(points, truth, splits, n_jobs)
    for block, (_, test) in zip(measured, splits, strict=True):
        distances[test] = block
    return References.of(points, truth, kept, n_classes), distances


def measure_splits(
    points: np.ndarray, truth: np.ndarray, splits: list[Fold], n_jobs: int | None
) -> Iterator[np.ndarray]:
    """For each split, the distances from its test rows to its training rows' classes."""
    return run_tasks(_measure_split, splits, points, truth, n_jobs=n_jobs)


def _measure_split(points: np.ndarray, truth: np.ndarray, split: Fold) -> np.ndarray:
    train, test = split
    n_classes = int(truth.max()) + 1
    references = References.of(points, truth, train, n_classes)
    distances = np.empty((len(test), n_classes, 2))
    for part in row_blocks(len(test), points[0].nbytes, points):
        distances[part] = references.distances(points[test[part]])
    return distances
