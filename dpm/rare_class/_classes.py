"""Which of two classes is the rare one, and folds that leave some of each to train on."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets

from dpm._support.folds import Fold, make_folds


def find_rare_class(y: np.ndarray, pos_label: Any) -> tuple[np.ndarray, Any]:
    """The two classes, and the one that is `pos_label` or else the less frequent."""
    if y.dtype.kind not in "biu":  # Whole numbers always pass, and the check is slow.
        check_classification_targets(y)
    classes, sizes = np.unique(y, return_counts=True)
    names = classes.tolist()
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported, but y has {len(classes)} classes. "
            "Use sklearn.multiclass.OneVsRestClassifier(RareClassEnsemble()) for more."
        )
    if len(classes) < 2:
        raise ValueError(f"RareClassEnsemble needs 2 classes, but y has 1 class: {names[0]!r}.")
    if pos_label is None:
        return classes, classes[int(sizes[1] <= sizes[0])]
    if pos_label not in names:
        raise ValueError(f"pos_label={pos_label!r} is not one of {names}.")
    return classes, classes[names.index(pos_label)]


def folds_with_both_classes(
    y: np.ndarray,
    parts: np.ndarray,
    cv: Any,
    groups: ArrayLike | None,
    rng: np.random.RandomState,
    originals: np.ndarray | None = None,
) -> list[Fold]:
    """`make_folds`, or an error if one of them would train on a single class."""
    # Stratified by part, every fold leaves each member its share. A splitter sees the classes.
    strata = parts if isinstance(cv, Integral) and groups is None else y
    folds = make_folds(strata, cv, groups, rng, originals)
    for label in np.unique(y).tolist():
        in_class = y == label
        if not all(in_class[train].any() for train, _ in folds):
            raise ValueError(
                f"One fold holds out all of the class {label!r} ({in_class.sum()} sample(s)). "
                "Each class needs at least 2 samples, in different groups and folds."
            )
    return folds
