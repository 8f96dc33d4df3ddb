"""Training labels, and `truth`: each row's class index, or -1 for "none of these"."""

from __future__ import annotations

import numpy as np

from dpm._support.folds import Fold
from dpm.open_set._sampling import MIN_CLASS_SIZE


def add_unknown_rows(
    truth: np.ndarray, folds: list[Fold], n_rows: int
) -> tuple[np.ndarray, list[Fold]]:
    """Extend `truth` and `folds` to `n_rows`. Neighbours, often near-duplicates, share a fold."""
    extra = np.arange(len(truth), n_rows)
    if len(extra) < MIN_CLASS_SIZE:
        raise ValueError(f"X_unknown needs at least {MIN_CLASS_SIZE} samples, got {len(extra)}.")
    extended = [
        (np.concatenate([train, np.setdiff1d(extra, held)]), np.concatenate([test, held]))
        for (train, test), held in zip(folds, np.array_split(extra, len(folds)), strict=True)
    ]
    return np.concatenate([truth, np.full(len(extra), -1)]), extended
