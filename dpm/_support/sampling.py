"""Which rows are used for what. `truth` is each row's class index, or -1 for "none of these"."""

from __future__ import annotations

import numpy as np

MIN_CLASS_SIZE = 2
MAX_TUNING_ROWS = 2000


def check_class_sizes(classes: np.ndarray, truth: np.ndarray) -> None:
    """Raise an error that names the smallest class, if it is too small to calibrate."""
    counts = np.bincount(truth[truth >= 0], minlength=len(classes))
    k = int(counts.argmin())
    if counts[k] < MIN_CLASS_SIZE:
        raise ValueError(
            f"Class {classes.tolist()[k]!r} has {counts[k]} sample{'' if counts[k] == 1 else 's'}, "
            f"too few to calibrate: every class needs at least {MIN_CLASS_SIZE}."
        )


def tuning_rows(truth: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Mark the rows from which the score may learn: a quarter of each class, and at least one.

    The others set the conformal threshold, whose guarantee would not survive a score that had
    been fitted to them.
    """
    counts = np.bincount(truth[truth >= 0])
    share = min(0.25, MAX_TUNING_ROWS / counts.sum())
    return _first_of_each_class(truth, np.maximum((counts * share).astype(int), 1), rng)


def rows_with_tuning(n_threshold_rows: int) -> int:
    """The size that a class needs so that this many of its rows are not `tuning_rows`."""
    return n_threshold_rows + max((n_threshold_rows - 1) // 3, 1)


def sample_per_class(truth: np.ndarray, limit: int, rng: np.random.RandomState) -> np.ndarray:
    """About `limit` rows of the known classes, in order. Large classes give up rows first."""
    counts = np.bincount(truth[truth >= 0])
    quota = limit
    for rank, count in enumerate(np.sort(counts)):
        quota = limit // (len(counts) - rank)
        if count > quota:
            break
        limit -= count
    quotas = np.full(len(counts), max(quota, MIN_CLASS_SIZE))
    return np.flatnonzero(_first_of_each_class(truth, quotas, rng))


def _first_of_each_class(
    truth: np.ndarray, quotas: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    order = np.lexsort((rng.permutation(len(truth)), truth))
    ordered = truth[order]
    rank = np.arange(len(truth)) - np.searchsorted(ordered, ordered)
    chosen = np.empty(len(truth), dtype=bool)
    chosen[order] = (ordered >= 0) & (rank < quotas[ordered])
    return chosen
