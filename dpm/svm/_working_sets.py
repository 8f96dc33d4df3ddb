"""Which rows each of many machines trains on, and which machines score each row out of fold.

A machine is several SVMs, one for each *turn*: turn 0 trains on all rows, and turn 1 + f without
fold f. Each turn chooses its rows without a look at those that it holds out. Otherwise it would
train against the negatives most like them, and score them lower than it will score new samples.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dpm._support.memory import row_blocks
from dpm._support.progress import progress
from dpm._support.rows import blocks, take_rows
from dpm.kernels import linear_kernel, nearest_neighbours, rbf_kernel, squared_distances

SHORTLIST = 10
_NEGATIVES = 128
_NEGATIVES_PER_POSITIVE = 4
_CANDIDATES_PER_NEGATIVE = 3


class Problem(NamedTuple):
    """Float32 rows and their classes. `masks` is from `training_masks`; no `gamma` is linear."""

    X: np.ndarray
    gamma: float | None
    labels: np.ndarray
    costs: np.ndarray
    masks: np.ndarray
    held_out_in: np.ndarray
    background: int | None
    """A class of "none of these". It trains on all rows, and ends every shortlist."""

    def kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if self.gamma is None:
            return linear_kernel(first, second)
        return rbf_kernel(first, second, self.gamma)


class WorkingSet(NamedTuple):
    """Ascending `rows`, and for each turn those of them that it `trains` on."""

    rows: np.ndarray
    trains: np.ndarray

    def holds(self, turn: int, rows: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.rows, rows) % len(self.rows)
        return (self.rows[places] == rows) & self.trains[turn, places]

    def extended(self, turns: np.ndarray, rows: np.ndarray) -> WorkingSet:
        """With each of the `rows` added to the corresponding turn."""
        joined = np.union1d(self.rows, rows)
        trains = np.zeros((len(self.trains), len(joined)), dtype=bool)
        trains[:, np.searchsorted(joined, self.rows)] = self.trains
        trains[turns, np.searchsorted(joined, rows)] = True
        return WorkingSet(joined, trains)


def by_nearest_means(problem: Problem) -> tuple[list[WorkingSet], np.ndarray]:
    """Each class's own rows with those nearest to their mean, and each row's nearest classes."""
    X, labels = problem.X, problem.labels
    members = rows_of_each(labels[:, None], labels.max() + 1)
    means = np.array([take_rows(X, rows).mean(axis=0) for rows in members])
    working = []
    for classes in progress(list(row_blocks(len(means), 4 * len(X))), "Nearest rows"):
        squares = np.hstack([squared_distances(means[classes], X[rows]) for rows in blocks(X)])
        for own, to_mean in zip(members[classes], squares, strict=True):
            working.append(_nearest_rows(problem, own, to_mean))
    if problem.background is not None:
        working[problem.background] = WorkingSet(np.arange(len(X)), problem.masks > 0)
    known = np.flatnonzero(np.arange(len(means)) != problem.background)
    nearest = nearest_neighbours(X, means[known], k=min(SHORTLIST, len(known)))[0]
    return working, completed(known[nearest], problem)


def completed(shortlists: np.ndarray, problem: Problem) -> np.ndarray:
    """The shortlists, each with its row's own class, and then the background."""
    labels, background = problem.labels, problem.background
    lacking = (shortlists != labels[:, None]).all(axis=1) & (labels != background)
    shortlists[lacking, -1] = labels[lacking]
    if background is None:
        return shortlists
    return np.column_stack([shortlists, np.full(len(labels), background)])


def rows_of_each(lists: np.ndarray, n_classes: int) -> list[np.ndarray]:
    """For each class, the ascending rows of `lists` that name it."""
    rows = np.argsort(lists, axis=None, kind="stable") // lists.shape[1]
    return np.split(rows, np.bincount(lists.ravel(), minlength=n_classes).cumsum()[:-1])


def _nearest_rows(problem: Problem, own: np.ndarray, to_mean: np.ndarray) -> WorkingSet:
    """A generous list is drawn up by the whole class's mean, and each turn picks by its own."""
    wanted = max(_NEGATIVES, _NEGATIVES_PER_POSITIVE * len(own))
    to_mean[own] = -1
    length = min(len(own) + _CANDIDATES_PER_NEGATIVE * wanted, len(to_mean))
    rows = np.sort(np.argpartition(to_mean, length - 1)[:length])
    vectors = take_rows(problem.X, rows)
    allowed, is_own = problem.masks[:, rows] > 0, to_mean[rows] < 0
    shares = allowed[:, is_own] / np.maximum(allowed[:, is_own].sum(axis=1, keepdims=True), 1)
    means = np.einsum("tn,nd->td", shares.astype(np.float32), vectors[is_own])
    squares = np.where(allowed & ~is_own, squared_distances(means, vectors), np.inf)
    reach = np.sort(squares, axis=1)[:, min(wanted, length) - 1]
    trains = allowed & (is_own | (squares <= reach[:, None]))
    used = trains.any(axis=0)
    return WorkingSet(rows[used], trains[:, used])
