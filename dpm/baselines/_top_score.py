"""The simplest baseline: a threshold on the classifier's highest score."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from dpm._support.copies import Copies
from dpm.baselines._base import Array, Baseline
from dpm.svm import KernelSVC


class TopScoreThreshold(Baseline):
    """Reject a sample when a classifier's highest score is low.

    Parameters
    ----------
    estimator : classifier, optional
        By default `dpm.KernelSVC`.
    response_method : {"auto", "decision_function", "predict_proba"}, default="auto"
        ``"auto"`` takes ``decision_function`` where there is one.
    false_reject_rate : float or None, default=0.05
        Set the threshold so that about this share of known samples is rejected, judging by
        out-of-fold scores. With fewer than 1 / rate - 1 samples nothing is rejected. None keeps
        the method's own threshold; this one has none.
    cv : int or splitter, default=5
        The folds for those scores.
    unknown_label : str or int, optional
        By default ``"unknown"`` for string labels and -1 for numbers.
    random_state : int or RandomState, optional

    Attributes
    ----------
    classes_, unknown_label_
    threshold_ : float
        Samples that score no higher are rejected.
    estimator_ : classifier
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        response_method: str = "auto",
        false_reject_rate: float | None = 0.05,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.response_method = response_method
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        if self.response_method not in ("auto", "decision_function", "predict_proba"):
            raise ValueError(
                'response_method must be "auto", "decision_function" or "predict_proba", '
                f"got {self.response_method!r}."
            )
        self.estimator_ = fit_classifier(self.estimator, X, y, self.random_state)

    def _class_scores(self, X: Array) -> Array:
        return classifier_scores(self.estimator_, X, self.response_method)

    def _held_out_scores(
        self, X: Array, y: Array, groups: ArrayLike | None, copies: Copies
    ) -> Array:
        svm = self.estimator_
        same_folds = isinstance(svm, KernelSVC) and groups is None and svm.cv is self.cv
        if same_folds and copies.originals is None and self.response_method != "predict_proba":
            return _one_column_per_class(svm.oof_decision_).max(axis=1).astype(np.float64)
        return super()._held_out_scores(X, y, groups, copies)


def fit_classifier(estimator: Any, X: Array, y: Array, random_state: Any) -> Any:
    classifier = KernelSVC() if estimator is None else clone(estimator)
    if classifier.get_params().get("random_state", 0) is None:
        classifier.set_params(random_state=random_state)
    return classifier.fit(X, y)


def classifier_scores(classifier: Any, X: Array, method: str = "auto") -> Array:
    if method == "auto":
        method = (
            "decision_function" if hasattr(classifier, "decision_function") else "predict_proba"
        )
    return _one_column_per_class(np.asarray(getattr(classifier, method)(X), dtype=np.float64))


def _one_column_per_class(scores: Array) -> Array:
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
