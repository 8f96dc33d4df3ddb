"""The fit for so many classes that nothing may have an entry for each row and each class.

The held-out evidence about a row then covers only its shortlist: its own class and the likeliest
others. New samples are still scored for every class.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dpm._support.labels import label_indices
from dpm.open_set._learners import SvmLearner
from dpm.open_set._sources import CrossValidation
from dpm.open_set._training_set import TrainingSet
from dpm.open_set.scorers import Evidence
from dpm.svm import MANY_CLASSES, KernelSVC, LazyGram, ManyClassSVC, kernel_rows


def uses_shortlists(estimator: Any, method: str, rule: str, n_classes: int) -> bool:
    """Only our own SVM can be trained so, and an exact rule needs every score."""
    return (
        n_classes > MANY_CLASSES
        and type(estimator) in (KernelSVC, ManyClassSVC)
        and estimator.kernel != "precomputed"
        and (method, rule) == ("decision_function", "auto")
    )


class ManyClassLearner(SvmLearner):
    """Trains a `ManyClassSVC`. The splits with classes left out are small, and solved exactly."""

    def _make_gram(self, data: TrainingSet) -> tuple[LazyGram, float | None]:
        rows, gamma, unit = kernel_rows(data.X, self.estimator.kernel, self.estimator.gamma)
        return LazyGram(rows, gamma), None if gamma is None else gamma / unit**2

    def train(self, variant: int) -> tuple[ManyClassSVC, np.ndarray]:
        """The SVM fitted on all rows, and the out-of-fold values of its shortlists."""
        data, gamma = self.data, self.gram[1]
        svm = ManyClassSVC(**self.estimator.get_params())
        if gamma is not None:
            svm.gamma = gamma * self.narrowings[variant]
        background = data.labels.tolist()[-1] if len(data.labels) > data.n_classes else None
        svm.set_params(cv=data.folds, n_jobs=self.n_jobs)
        svm._fit_locally(data.X, data.y, weights=self.weights, background=background)
        svm.set_params(cv=len(data.folds), n_jobs=self.estimator.n_jobs)
        return svm, svm.shortlist_values_.astype(np.float64)


@dataclass
class ShortlistValidation(CrossValidation):
    """Cross-validation with a `ManyClassLearner`."""

    def held_out(self, variant: int) -> Evidence:
        data, metric = self.learner.data, self.metric
        assert metric is not None
        self.estimator, scores = self.learner.train(variant)
        listed = label_indices(data.labels, self.estimator.classes_)[self.estimator.shortlists_]
        length = listed.shape[1] - (len(data.labels) > data.n_classes)
        evidence = Evidence.of(scores, length)._replace(classes=listed[:, :length])
        distances = metric.points.out_of_fold(
            metric.kept, data.folds, self.n_jobs, evidence.classes
        )
        return evidence.with_distances(distances)
