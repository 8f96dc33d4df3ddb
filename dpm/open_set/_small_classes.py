"""Fair play for a class that has far fewer samples than the others.

Its few samples cover little of it, so its SVM gives new members a low value, and they lie far
from its mean. Judged by the standard of the large classes, it would never be the answer.
"""

from __future__ import annotations

import numpy as np

from dpm.open_set.scorers import Evidence, KnownScore
from dpm.svm import KernelSVC

_SMALL = 1 / 3  # Of the size of the class that the average sample belongs to.
_OTHERS_KEPT = 0.99
# Short of the median: held-out members had still fewer fellows to go by than new ones have.
_LIFTED_TO = 0.2


def small_classes(truth: np.ndarray) -> np.ndarray:
    """Their indices. A `truth` of -1 marks a row of no class."""
    sizes = np.bincount(truth[truth >= 0])
    return np.flatnonzero((sizes > 0) & (sizes < _SMALL * (sizes @ sizes) / sizes.sum()))


def move_boundaries(svm: KernelSVC, labels: np.ndarray, y: np.ndarray) -> None:
    """Put the boundary of each of the `labels` midway between its held-out rows and the others.

    Among diffuse samples an SVM puts it so near a small class that all new members fall outside.
    """
    values = svm.oof_decision_.reshape(len(y), -1)
    for label in labels:
        machine, sign = svm.classes_.tolist().index(label), 1
        if len(svm.classes_) == 2:  # One machine, which favours the second class.
            machine, sign = 0, 1 if machine else -1
        own, others = sign * values[y == label, machine], sign * values[y != label, machine]
        midway = (np.median(own) + np.median(others)) / 2
        boundary = min(max(midway, np.quantile(others, _OTHERS_KEPT)), 0.0)
        svm.intercept_[machine] -= sign * boundary
        values[:, machine] -= sign * boundary


def class_offsets(score: KnownScore, held_out: Evidence, truth: np.ndarray) -> np.ndarray | None:
    """What lifts the typical member of each small class to a score that is accepted."""
    if not len(small := small_classes(truth)):
        return None
    rows = np.flatnonzero(truth >= 0)
    own = score.own_sums(held_out.take(rows), truth[rows])
    offsets = np.zeros(truth.max() + 1)
    level = np.quantile(own, _LIFTED_TO)
    offsets[small] = [level - np.median(own[truth[rows] == k]) for k in small]
    return offsets.clip(min=0)
