"""Training labels, and `truth`: each row's class index, or -1 for "none of these"."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from dpm._support.folds import Fold
from dpm._support.labels import label_indices
from dpm.open_set._sampling import MIN_CLASS_SIZE


def as_labels(y: ArrayLike | None) -> np.ndarray:
    """`y` as a vector, in a dtype that keeps each label as it was given."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    is_text = labels.dtype.kind == "U" and labels.ndim == 1
    if is_text and isinstance(y, (list, tuple)) and not all(isinstance(name, str) for name in y):
        labels = np.array(y, dtype=object)  # NumPy had turned the numbers into text.
    return column_or_1d(labels, warn=True)


def find_classes(y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes of training labels, and each sample's index among them."""
    labels = as_labels(y)
    if labels.dtype == object:
        values = labels.tolist()
        if not all(isinstance(value, str) for value in values):
            if not all(isinstance(value, (int, float, np.number, np.bool_)) for value in values):
                raise ValueError(
                    "Unknown label type: labels must be all strings or all numbers, none missing."
                )
            labels = np.array(values)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("Input y contains NaN or infinity. Every sample needs a label.")
    if not len(labels):
        raise ValueError("Found 0 samples, while every class needs at least 2.")
    if labels.dtype.kind not in "biuUO":
        check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


def order_classes(
    found: np.ndarray, truth: np.ndarray, given: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Restate the result of `find_classes` in terms of the `given` classes, in their order."""
    distinct, order = find_classes(given)
    if len(distinct) != len(order):
        raise ValueError("The list of classes names one of them twice.")
    columns = label_indices(distinct[order], found)
    if columns.min() < 0:
        raise ValueError(
            f"y has the label {found.tolist()[columns.argmin()]!r}, which is not among the "
            "classes. Give unknown samples as X_unknown."
        )
    return distinct[order], columns[truth]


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
