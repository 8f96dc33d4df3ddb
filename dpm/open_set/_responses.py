"""Asking a trained classifier for its scores."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from dpm._support.labels import label_indices
from dpm.open_set._inputs import as_scores

RESPONSE_METHODS = ("decision_function", "predict_proba", "predict_log_proba")

_LARGEST_SCORE = 1e30


def is_frozen(estimator: Any) -> bool:
    """Whether fitting leaves the classifier as it is."""
    if isinstance(estimator, Pipeline):
        return is_frozen(estimator.steps[-1][1])
    return isinstance(estimator, FrozenEstimator)


def choose_response(estimator: Any, requested: str) -> str:
    """The name of the method that gives the estimator's scores."""
    if requested != "auto" and requested not in RESPONSE_METHODS:
        raise ValueError(
            f"response_method must be 'auto' or one of {RESPONSE_METHODS}, got {requested!r}."
        )
    names = RESPONSE_METHODS[:2] if requested == "auto" else (requested,)
    for name in names:
        if hasattr(estimator, name):
            if name == "decision_function":
                _refuse_pairwise_scores(estimator)
            return name
    raise ValueError(
        f"{type(estimator).__name__} has no {' or '.join(names)}, so it gives no scores to judge."
    )


def _refuse_pairwise_scores(estimator: Any) -> None:
    """Three classes make three pairs, whose scores would pass for those of the classes."""
    for name, value in estimator.get_params().items():
        if name.endswith("decision_function_shape") and value == "ovo":
            raise ValueError(f"{name}='ovo' scores pairs of classes, not classes. Use 'ovr'.")


def respond(estimator: Any, method: str, X: Any, labels: np.ndarray) -> np.ndarray:
    """The estimator's score for each of `labels`. One that it never saw gets the lowest."""
    raw = np.clip(getattr(estimator, method)(X), -_LARGEST_SCORE, _LARGEST_SCORE)
    scores = as_scores(raw, len(estimator.classes_), f"scores of {type(estimator).__name__}")
    if np.array_equal(estimator.classes_, labels):
        return scores
    columns = label_indices(estimator.classes_, labels)
    if columns.min() < 0:
        scores = np.column_stack([scores, np.full(len(scores), scores.min())])
    return scores[:, columns]
