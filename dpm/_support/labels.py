"""Class labels, and the one extra label that stands for "none of these"."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def choose_unknown_label(classes: ArrayLike, requested: Any = None) -> Any:
    """Return the label of rejected samples: `requested`, or else one that suits `classes`.

    That is "unknown" for strings and -1 for numbers and booleans, or the smallest label minus one
    where -1 is a class.
    """
    names = np.asarray(classes).tolist()
    label = requested.item() if isinstance(requested, np.generic) else requested
    if label is None:
        if not all(isinstance(name, Real) for name in names):
            label = "unknown"
        else:
            label = int(min(names)) - 1 if -1 in names else -1
    if not isinstance(label, (str, Real)) or label != label:
        raise ValueError(f"unknown_label must be a string or a number, got {label!r}.")
    if label in names:
        raise ValueError(
            f"A class is named {label!r}, which is the label for rejected samples. Rename the "
            "class, or choose another label with unknown_label=..., for example "
            "unknown_label='none of these'."
        )
    return label


def with_unknown(
    classes: ArrayLike, index: ArrayLike, rejected: ArrayLike, unknown_label: Any
) -> np.ndarray:
    """Return `classes[index]`, with `unknown_label` wherever `rejected` is true."""
    labels = append_label(np.asarray(classes), unknown_label)
    return labels[np.where(rejected, len(labels) - 1, index)]


def append_label(classes: np.ndarray, label: Any) -> np.ndarray:
    """Return `classes` followed by `label`, in a dtype that alters none of them."""
    values = [*classes.tolist(), label]
    if classes.dtype.kind == "U" and isinstance(label, str):
        return np.array(values)
    if classes.dtype.kind in "biuf" and isinstance(label, Real):
        labels = np.array(values)
        if labels.tolist() == values:  # Huge unsigned labels would be rounded to floats.
            return labels
    return np.array(values, dtype=object)


def label_indices(classes: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """Return the position of each label in `classes`, and -1 for those that are not there."""
    position = {name: k for k, name in enumerate(np.asarray(classes).tolist())}
    names = np.asarray(labels, dtype=object).tolist()
    return np.array([position.get(name, -1) for name in names], dtype=np.intp)
