"""The rows of one fit, with their classes and folds."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dpm._support.folds import Fold, extend_folds, make_folds
from dpm._support.labels import append_label
from dpm._support.sampling import MIN_CLASS_SIZE
from dpm.open_set._inputs import count_rows, stack_rows


@dataclass(frozen=True)
class TrainingSet:
    """`truth` is each row's class, or -1 for an example of "none of these"."""

    X: Any
    labels: np.ndarray
    """The classes, followed by the unknown label if the classifier is to learn that too."""
    n_classes: int
    truth: np.ndarray
    folds: list[Fold]
    groups: np.ndarray
    """A number for the group of each row of a known class."""

    @classmethod
    def split(
        cls,
        X: Any,
        classes: np.ndarray,
        truth: np.ndarray,
        cv: Any,
        groups: Any,
        rng: np.random.RandomState,
    ) -> TrainingSet:
        """Divide rows of known classes into folds."""
        folds = make_folds(truth, cv, groups, rng)
        numbers = np.arange(len(truth))
        if groups is not None:
            numbers = np.unique(groups, return_inverse=True)[1]
        return cls(X, classes, len(classes), truth, folds, numbers)

    @property
    def columns(self) -> np.ndarray:
        """The position of each row's label in `labels`."""
        return np.where(self.truth < 0, self.n_classes, self.truth)

    @property
    def y(self) -> np.ndarray:
        """The label that the classifier learns for each row."""
        return self.labels[self.columns]

    def with_unknowns(self, X_unknown: Any, label: Any) -> TrainingSet:
        """Add examples of "none of these". The classifier learns them if they have a `label`."""
        X = stack_rows(self.X, X_unknown)
        extra = np.arange(len(self.truth), count_rows(X))
        if len(extra) < MIN_CLASS_SIZE:
            raise ValueError(
                f"X_unknown needs at least {MIN_CLASS_SIZE} samples, got {len(extra)}."
            )
        if label is not None and isinstance(label, str) != isinstance(self.labels.item(0), str):
            raise ValueError(
                "With X_unknown, unknown_label must be a string if the classes are strings and a "
                f"number if they are numbers, got {label!r}."
            )
        return replace(
            self,
            X=X,
            labels=self.labels if label is None else append_label(self.labels, label),
            truth=np.concatenate([self.truth, np.full(len(extra), -1)]),
            folds=extend_folds(self.folds, extra),
        )

    def warn_of_unfolded_classes(self) -> None:
        """A class that one fold holds whole looks unknown to that fold's classifier."""
        for train, _ in self.folds:
            missing = np.setdiff1d(np.arange(len(self.labels)), self.columns[train])
            if len(missing):
                warnings.warn(
                    f"One fold holds every sample of {self.labels.tolist()[missing[0]]!r}, which "
                    "makes the threshold too lenient. Give each class at least two groups.",
                    stacklevel=5,
                )
                return
