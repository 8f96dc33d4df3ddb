"""New rows, in the coordinates in which a model keeps its training rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dpm._support.memory import allocate, paged
from dpm.open_set._inputs import count_rows

if TYPE_CHECKING:
    from dpm.open_set._classifier import OpenSetClassifier


def reference_coordinates(model: OpenSetClassifier, X: Any) -> np.ndarray:
    """The rows of `X`, placed as ``references_.points`` are; on disk, if they are many."""
    references = model.references_
    assert references is not None
    shape = count_rows(model._validate(X, model._wrapped())), references.points.shape[1]
    points, start = allocate(shape, references.points.dtype), 0
    for part in model._blocks(X):
        with paged(points):
            points[start : start + count_rows(part)] = references.coarsen(model._place(part))
        start += count_rows(part)
    return points
