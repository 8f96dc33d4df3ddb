"""The methods that the paper compares, and our default beside them."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dpm._support.folds import Fold
from dpm._support.optional import require
from dpm._support.threads import thread_limit
from dpm.rare_class import RareClassEnsemble
from dpm.svm import choose_gamma

SAMPLERS = ("OverSamp", "UnderSamp")
COMBINERS = {"SVM-MV": "vote", "SVM-Sum": "sum", "SVM-NN": "gater", "SVM-SVM": "svm"}
TOP_SVM_ON_ALL_ROWS = "SVM-SVM, all rows"
PAPER_METHODS = (*SAMPLERS, *COMBINERS)
DEFAULT = "dpm default"


def cross_validate(
    method: str, share: float, X: np.ndarray, y: np.ndarray, folds: list[Fold], seed: int
) -> dict[str, Any]:
    """Predictions for all rows, and the processor time that training took on one thread."""
    predicted, seconds = np.zeros(len(y), dtype=bool), 0.0
    for train, test in folds:
        scaler = StandardScaler().fit(X[train])
        X_train, X_test = scaler.transform(X[train]), scaler.transform(X[test])
        with thread_limit(1):
            start = time.thread_time()
            model = _fit(method, share, X_train, y[train], X_test, seed)
            seconds += time.thread_time() - start
        predicted[test] = model.predict(X_test)
    return {"predicted": predicted, "seconds": seconds}


def _fit(
    method: str, share: float, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, seed: int
) -> Any:
    ensemble = RareClassEnsemble(standardize=False, pos_label=True, n_jobs=1, random_state=seed)
    if method == DEFAULT:
        return ensemble.fit(X, y)
    if method in SAMPLERS:
        svm = SVC(C=ensemble.C, gamma=choose_gamma(X, ensemble.gamma))
        return svm.fit(*resample(method, share, X, y, seed))

    combiner = "svm" if method == TOP_SVM_ON_ALL_ROWS else COMBINERS[method]
    ensemble.set_params(combiner=combiner, positive_share=share, tune_threshold=False)
    # Only the paper's top SVM looks at the test samples, and never at their labels.
    return ensemble.fit(X, y, X_target=X_test if method == "SVM-SVM" else None)


def resample(
    method: str, share: float, X: np.ndarray, y: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Repeat positives, or drop negatives, until the positives make up at least `share`."""
    n_positive, n_negative = np.sum(y), np.sum(~y)
    odds = share / (1 - share)
    if method == "OverSamp":
        sampler = require("imblearn.over_sampling", "reproduce").RandomOverSampler
        sizes = {True: max(n_positive, round(n_negative * odds))}
    else:
        sampler = require("imblearn.under_sampling", "reproduce").RandomUnderSampler
        sizes = {False: min(n_negative, max(1, round(n_positive / odds)))}
    return sampler(sampling_strategy=sizes, random_state=seed).fit_resample(X, y)
