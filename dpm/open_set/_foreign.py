"""Fitting someone else's classifier on some of the rows and some of the classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from dpm.open_set._responses import is_frozen
from dpm.svm import KernelSVC

_PRIORS = ("priors", "class_prior")


def route_fit_params(owner: Any, estimator: Any, groups: Any, params: dict[str, Any]) -> dict:
    """The arguments for the classifier's ``fit``: `params`, and `groups` if it can use them."""
    params = {name: value for name, value in params.items() if value is not None}
    if is_frozen(estimator):
        if params:
            raise ValueError(f"A frozen classifier is not trained, so {min(params)} has no use.")
        return params
    if type(estimator) is KernelSVC:  # It is given our folds, which respect the groups.
        if unknown := params.keys() - {"sample_weight"}:
            raise TypeError(f"KernelSVC takes sample_weight, but not {min(unknown)}.")
        return params
    is_routed = get_config()["enable_metadata_routing"]
    if groups is not None and _wants_groups(estimator, is_routed):
        params = params | {"groups": groups}
    if is_routed and params:
        return dict(process_routing(owner, "fit", **params)["estimator"]["fit"])
    return params


def _wants_groups(estimator: Any, is_routed: bool) -> bool:
    if is_routed:
        return bool(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    is_search = hasattr(estimator, "refit") and splitter.consumes("split", ["groups"])
    return bool(is_search or has_fit_parameter(estimator, "groups"))


def fit_clone(estimator: Any, X: Any, y: np.ndarray, labels: np.ndarray, params: dict) -> Any:
    """A clone fitted on `y`, which may lack some of the `labels` that its settings speak of."""
    estimator = _for_labels(estimator, labels, np.unique(y))
    try:
        return estimator.fit(X, y, **params)
    except ValueError as refusal:
        # Some classifiers, such as XGBoost's, take no labels but 0 to K - 1.
        classes, numbers = np.unique(y, return_inverse=True)
        if y.tolist() == numbers.tolist():
            raise
        try:
            numbered = _with_keys(clone(estimator), {k: i for i, k in enumerate(classes.tolist())})
            return NumberedClassifier(numbered.fit(X, numbers, **params), classes)
        except ValueError:
            raise refusal from None


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.numbered, method))


@dataclass(eq=False, repr=False)
class NumberedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that was trained on the positions of `classes`, under their own names."""

    numbered: Any
    classes: np.ndarray

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes[self.numbered.predict(X)]

    @_inner_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self.numbered.decision_function(X)

    @_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.numbered.predict_proba(X)

    @_inner_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self.numbered.predict_log_proba(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.numbered)


def _for_labels(estimator: Any, labels: np.ndarray, present: np.ndarray) -> Any:
    """A clone whose settings for each label speak only of the labels `present`."""
    estimator, kept = clone(estimator), np.isin(labels, present)
    if kept.all():
        return estimator
    for name, value in estimator.get_params().items():
        option = name.rpartition("__")[2]
        is_list = isinstance(value, list | tuple | np.ndarray) and len(value) == len(labels)
        if option in _PRIORS and is_list:
            priors = np.asarray(value, dtype=float)[kept]
            estimator.set_params(**{name: priors / priors.sum()})
        elif option.startswith("class_") and is_list:
            estimator.set_params(**{name: np.asarray(value)[kept].tolist()})
        elif option in ("num_class", "classes_count") and value == len(labels):
            estimator.set_params(**{name: len(present)})
    keys = {
        label: label if keep else None for label, keep in zip(labels.tolist(), kept, strict=True)
    }
    return _with_keys(estimator, keys)


def _with_keys(estimator: Any, keys: dict[Any, Any]) -> Any:
    """Rename the keys of every setting that is a dictionary by label. None drops a key."""
    for name, value in estimator.get_params().items():
        if isinstance(value, dict) and (value.keys() <= keys.keys() or "class_weight" in name):
            renamed = {keys.get(key, key): item for key, item in value.items()}
            renamed.pop(None, None)
            estimator.set_params(**{name: renamed})
    return estimator
