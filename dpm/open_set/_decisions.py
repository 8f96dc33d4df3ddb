"""What a model answers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Decisions(NamedTuple):
    """All that a model has to say about n samples.

    Attributes
    ----------
    label : array of shape (n,)
        A known class, or the unknown label.
    best_guess : array of shape (n,)
        The known class with the largest score, rejected or not.
    score : array of shape (n,)
        Higher is more surely known.
    p_value : array of shape (n,), or None under an exact rule
        The smallest `false_reject_rate` at which the sample would be rejected.
    class_scores : array of shape (n, K)
        The classifier's score for each class.
    """

    label: np.ndarray
    best_guess: np.ndarray
    score: np.ndarray
    p_value: np.ndarray | None
    class_scores: np.ndarray


def join_decisions(blocks: Iterable[Decisions]) -> Decisions:
    """The decisions about consecutive blocks of samples, as one."""
    columns: Iterator[Any] = zip(*blocks, strict=True)
    return Decisions._make(None if col[0] is None else np.concatenate(col) for col in columns)
