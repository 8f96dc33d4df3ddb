"""The members of an ensemble: one SVM for each part of the negatives, with all the positives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dpm._support.folds import Fold, fold_index
from dpm._support.memory import allocate, memory_budget, paged, row_blocks
from dpm._support.progress import progress
from dpm._support.rows import take_rows
from dpm._support.tasks import run_tasks
from dpm.kernels import linear_kernel, rbf_kernel
from dpm.svm import gram_matrix, out_of_fold, solve_group, training_masks

EVERY_MEMBER = -1  # The part of a positive sample.


class Members(NamedTuple):
    coef: np.ndarray  # (members, samples)
    intercept: np.ndarray  # (members,)
    outputs: np.ndarray  # (samples, members), each by the member as trained without that sample


class _Member(NamedTuple):
    """One member's SVMs: the first trained on all of its subset, each other without a fold."""

    support: np.ndarray  # The samples on which any of them rests.
    coef: np.ndarray  # (1 + folds, support)
    intercept: np.ndarray  # (1 + folds,)


def partition(positive: np.ndarray, share: float, rng: np.random.RandomState) -> np.ndarray:
    """Each negative's part, of as many parts as make the positives `share` of each subset."""
    negatives = rng.permutation(np.flatnonzero(~positive))
    part_size = np.count_nonzero(positive) * (1 - share) / share
    n_parts = min(max(1, round(len(negatives) / part_size)), len(negatives))
    parts = np.full(len(positive), EVERY_MEMBER)
    parts[negatives] = np.arange(len(negatives)) % n_parts
    return parts


def train_members(
    X: np.ndarray,
    gamma: float | None,
    parts: np.ndarray,
    folds: list[Fold],
    C: float,
    n_jobs: int | None,
) -> Members:
    """Train each member on its subset of float32 rows, and once more without each fold.

    A member needs the kernel among its own samples only, a small part of the whole matrix.
    """
    n_members, masks = int(parts.max()) + 1, training_masks(folds)
    if n_members == 1:
        whole = solve_group(gram_matrix(X, gamma), masks * _signs(parts), C)
        outputs = out_of_fold(whole.decision, fold_index(folds))
        return Members(whole.coef[:1], whole.intercept[:1], outputs[:, None])

    tasks = run_tasks(_train_member, range(n_members), X, gamma, parts, masks, C, n_jobs=n_jobs)
    trained = list(progress(tasks, "SVMs", n_members))
    members = Members(
        allocate((n_members, len(X)), np.float64),
        np.array([member.intercept[0] for member in trained]),
        allocate((len(X), n_members), np.float32),
    )
    for k, member in enumerate(trained):
        with paged(members.coef):
            members.coef[k, member.support] = member.coef[0]
    scored = run_tasks(_score_fold, range(len(folds)), X, gamma, trained, folds, n_jobs=n_jobs)
    for outputs, (_, test) in zip(scored, folds, strict=True):
        with paged(members.outputs):
            members.outputs[test] = outputs
    return members


def _signs(parts: np.ndarray) -> np.ndarray:
    return np.where(parts == EVERY_MEMBER, 1, -1).astype(np.int8)


def _train_member(
    X: np.ndarray, gamma: float | None, parts: np.ndarray, masks: np.ndarray, C: float, member: int
) -> _Member:
    rows = np.flatnonzero((parts == EVERY_MEMBER) | (parts == member))
    # A quarter of the budget, since several members train at once.
    gram = gram_matrix(take_rows(X, rows), gamma, memory_budget() // 4)
    coef, intercept, _ = solve_group(gram, masks[:, rows] * _signs(parts[rows]), C)
    used = coef.any(axis=0)
    return _Member(rows[used], coef[:, used], intercept)


def _score_fold(
    X: np.ndarray, gamma: float | None, members: Sequence[_Member], folds: list[Fold], fold: int
) -> np.ndarray:
    """The members' outputs for a fold's samples. A shared support vector is evaluated once."""
    turn, test = 1 + fold, folds[fold][1]
    coef = np.concatenate([member.coef[turn] for member in members]).astype(np.float32)
    used = np.flatnonzero(coef)
    samples = np.concatenate([member.support for member in members])[used]
    support, columns = np.unique(samples, return_inverse=True)
    starts = np.searchsorted(used, np.cumsum([0, *(len(member.support) for member in members)]))
    weights = sparse.csr_array((coef[used], columns, starts), (len(members), len(support)))
    intercepts = np.array([member.intercept[turn] for member in members])

    vectors = take_rows(X, support)
    planes = weights @ vectors if gamma is None else None
    outputs = allocate((len(test), len(members)), np.float32)
    for part in row_blocks(len(test), 4 * (X.shape[1] + len(support) + len(members))):
        held_out = take_rows(X, test[part])
        if planes is None:
            sums = (weights @ rbf_kernel(vectors, held_out, gamma)).T
        else:
            sums = linear_kernel(held_out, planes)
        outputs[part] = sums + intercepts
    return outputs
