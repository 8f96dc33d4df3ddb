"""Cross-validation folds that hold out every sample exactly once, however small its class."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


def make_folds(
    y: ArrayLike,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    originals: NDArray | None = None,
) -> list[Fold]:
    """Split the samples into (train, test) pairs whose test parts cover each sample once.

    An integer `cv` gives shuffled, stratified folds that keep each group whole; there are fewer
    if the samples or groups do not suffice. A splitter or a list of pairs is used as it is.
    Samples with the same entry in `originals` are copies: no fold trains on one and tests another.
    """
    y = np.asarray(y)
    if originals is not None:
        return _folds_of_copies(y, cv, groups, random_state, originals)
    if groups is not None:
        groups = np.asarray(groups)
        if groups.shape != (len(y),):
            raise ValueError(
                f"groups must have one entry for each of the {len(y)} samples, "
                f"but has shape {groups.shape}."
            )
    if cv is not None and not isinstance(cv, Integral):
        return _given_folds(y, cv, groups)

    n_folds = 5 if cv is None else int(cv)
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2, got {cv}.")
    rng = check_random_state(random_state)
    labels = np.unique(y, return_inverse=True)[1]
    if groups is None:
        index = _deal_samples(labels, n_folds, rng)
    else:
        index = _deal_groups(labels, np.unique(groups, return_inverse=True)[1], n_folds, rng)
    used = np.unique(index)
    if len(used) < 2:
        unit = "sample" if groups is None else "group"
        raise ValueError(f"Cross-validation needs at least 2 {unit}s, got {len(used)} {unit}.")
    return [(np.flatnonzero(index != fold), np.flatnonzero(index == fold)) for fold in used]


def fold_index(folds: list[Fold]) -> NDArray[np.intp]:
    """The fold in which each sample is held out."""
    index = np.empty(sum(len(test) for _, test in folds), dtype=np.intp)
    for fold, (_, test) in enumerate(folds):
        index[test] = fold
    return index


def extend_folds(folds: list[Fold], extra: NDArray[np.intp]) -> list[Fold]:
    """Share out `extra` rows among the folds. Neighbours, often near-duplicates, stay together."""
    return [
        (np.concatenate([train, np.setdiff1d(extra, held)]), np.concatenate([test, held]))
        for (train, test), held in zip(folds, np.array_split(extra, len(folds)), strict=True)
    ]


def _folds_of_copies(
    y: NDArray, cv: Any, groups: ArrayLike | None, random_state: Any, originals: NDArray
) -> list[Fold]:
    if groups is None and (cv is None or isinstance(cv, Integral)):
        distinct, copy_of = np.unique(originals, return_inverse=True)
        index = fold_index(make_folds(y[distinct], cv, None, random_state))[copy_of]
        return [(np.flatnonzero(index != k), np.flatnonzero(index == k)) for k in np.unique(index)]
    # The user's division stands, less the training rows that would give a test row away.
    folds = [
        (train[~np.isin(originals[train], originals[test])], test)
        for train, test in make_folds(y, cv, groups, random_state)
    ]
    if all(4 * len(train) >= len(y) for train, _ in folds):
        return folds
    # The copies cut across the user's division so thoroughly that it leaves little to train on.
    return _folds_of_copies(y, max(len(folds), 2), None, random_state, originals)


def _deal_samples(labels: NDArray, n_folds: int, rng: np.random.RandomState) -> NDArray:
    """Deal the samples out like cards, one shuffled class after another."""
    shuffled = rng.permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    index = np.empty(len(labels), dtype=np.intp)
    index[order] = np.arange(len(labels)) % n_folds
    return index


def _deal_groups(
    labels: NDArray, groups: NDArray, n_folds: int, rng: np.random.RandomState
) -> NDArray:
    """Give each group, largest first, to the fold that has least of the group's classes."""
    sizes = np.bincount(groups)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    class_sizes = np.bincount(labels)
    held = np.zeros((min(n_folds, len(sizes)), len(class_sizes)))
    index = np.empty(len(labels), dtype=np.intp)
    shuffled = rng.permutation(len(sizes))
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        shares = np.bincount(labels[members[group]], minlength=len(class_sizes)) / class_sizes
        fold = np.lexsort((held.sum(axis=1), held @ shares))[0]
        held[fold] += shares
        index[members[group]] = fold
    return index


def _given_folds(y: NDArray, cv: Any, groups: NDArray | None) -> list[Fold]:
    rows = np.arange(len(y))
    splits = check_cv(cv).split(rows[:, None], y, groups)
    try:
        folds = [(rows[train], rows[test]) for train, test in splits]
    except IndexError as error:
        raise ValueError(f"cv names samples beyond the {len(y)} that were given.") from error
    held_out = np.concatenate([rows[:0], *(test for _, test in folds)])
    if not np.array_equal(np.sort(held_out), rows):
        raise ValueError(
            "cv must hold out every sample exactly once, as KFold and its relatives do."
        )
    if any(np.isin(test, train).any() for train, test in folds):
        raise ValueError("cv has a fold that trains on samples which it also holds out.")
    return folds
