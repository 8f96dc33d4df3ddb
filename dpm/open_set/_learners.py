"""Training the wrapped classifier, and getting scores of rows that it did not train on."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from dpm._support.folds import Fold
from dpm._support.labels import label_indices
from dpm._support.progress import progress
from dpm._support.tasks import run_tasks
from dpm.open_set._inputs import as_scores, take_rows
from dpm.open_set._rehearsal import Round
from dpm.svm import KernelSVC, solve, training_kernel

RESPONSE_METHODS = ("decision_function", "predict_proba", "predict_log_proba")

# Multiples of the median γ. A narrower kernel falls off sooner away from the training data.
NARROWINGS = (1.0, 4.0, 10.0)

_LARGEST_SCORE = 1e30


class TrainingSet(NamedTuple):
    """Row i has the label ``labels[columns[i]]``. After the classes may come the unknown label."""

    X: Any
    labels: np.ndarray
    columns: np.ndarray
    folds: list[Fold]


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
    columns = label_indices(estimator.classes_, labels)
    if columns.min() < 0:
        scores = np.column_stack([scores, np.full(len(scores), scores.min())])
    return scores[:, columns]


class AnyLearner:
    """Trains clones of any classifier, one for each fold or round."""

    def __init__(self, estimator: Any, method: str, data: TrainingSet, n_jobs: int | None) -> None:
        self.estimator, self.method, self.data, self.n_jobs = estimator, method, data, n_jobs

    def rehearse(self, rounds: Sequence[Round]) -> list[list[np.ndarray]]:
        """For each variant of the classifier, the scores of each round's test rows."""
        return [self._run(rounds, "Leaving classes out")]

    def train(self, variant: int) -> tuple[Any, np.ndarray]:
        """The classifier fitted on all rows, and every row's out-of-fold scores."""
        X, labels, columns, folds = self.data
        fitted = clone(self.estimator).fit(X, labels[columns])
        rounds = [Round(np.arange(len(labels)), train, test) for train, test in folds]
        held_out = np.empty((len(columns), len(labels)))
        for turn, scores in zip(rounds, self._run(rounds, "Folds"), strict=True):
            held_out[turn.test] = scores
        return fitted, held_out

    def _run(self, rounds: Sequence[Round], label: str) -> list[np.ndarray]:
        shared = self.estimator, self.method, self.data
        results = run_tasks(_play, rounds, *shared, n_jobs=self.n_jobs, prefer="processes")
        return list(progress(results, label, len(rounds)))


class SvmLearner:
    """Trains a `KernelSVC` for all folds and rounds on one kernel matrix."""

    def __init__(
        self, estimator: KernelSVC, data: TrainingSet, narrowings: Sequence[float], n_jobs: Any
    ) -> None:
        estimator._check_parameters()
        self.estimator, self.data, self.narrowings = estimator, data, narrowings
        self.n_jobs = estimator.n_jobs if n_jobs is None else n_jobs
        self.gram = training_kernel(data.X, estimator.kernel, estimator.gamma)

    def rehearse(self, rounds: Sequence[Round]) -> list[list[np.ndarray]]:
        """For each width of the kernel, the scores of each round's test rows."""
        rows = np.unique(np.concatenate([part for turn in rounds for part in turn[1:]]))
        columns = self.data.columns[rows]
        machines = np.unique(columns)
        trains = np.array([np.isin(rows, turn.train) for turn in rounds], dtype=np.int8)
        signs = trains * np.where(columns == machines[:, None, None], 1, -1).astype(np.int8)
        costs = self.estimator._costs(self.data.labels[self.data.columns])[rows]
        whole = self.gram[0]
        kernel = whole[np.ix_(rows, rows)] if isinstance(whole, np.ndarray) else whole.square(rows)

        variants = []
        for narrowing in progress(self.narrowings, "Leaving classes out"):
            narrowed = kernel if narrowing == 1 else kernel ** np.float32(narrowing)
            decisions = solve(narrowed, signs, costs, n_jobs=self.n_jobs).decision
            variants.append([
                decision[np.ix_(np.isin(machines, turn.classes), np.isin(rows, turn.test))].T
                for turn, decision in zip(rounds, decisions.swapaxes(0, 1), strict=True)
            ])  # fmt: skip
        return variants

    def train(self, variant: int) -> tuple[KernelSVC, np.ndarray]:
        """The SVM fitted on all rows, and the out-of-fold values from its Platt folds."""
        X, labels, columns, folds = self.data
        svm, gamma = clone(self.estimator), self.gram[1]
        if gamma is not None and self.narrowings[variant] != 1:
            del self.gram  # Two such matrices may not fit.
            svm.gamma = gamma * self.narrowings[variant]
            self.gram = training_kernel(X, svm.kernel, svm.gamma)
        svm.set_params(cv=folds, n_jobs=self.n_jobs)._fit(X, labels[columns], gram=self.gram)
        svm.set_params(cv=len(folds), n_jobs=self.estimator.n_jobs)
        held_out = as_scores(svm.oof_decision_, len(labels))
        return svm, held_out[:, label_indices(svm.classes_, labels)]


def warn_of_unfolded_classes(data: TrainingSet) -> None:
    """A class that one fold holds whole looks unknown to that fold's classifier."""
    for train, _ in data.folds:
        missing = np.setdiff1d(np.arange(len(data.labels)), data.columns[train])
        if len(missing):
            warnings.warn(
                f"One fold holds every sample of {data.labels.tolist()[missing[0]]!r}, which makes "
                "the threshold too lenient. Give each class at least two groups.",
                stacklevel=4,
            )
            return


def _play(estimator: Any, method: str, data: TrainingSet, turn: Round) -> np.ndarray:
    """Fit a clone on a round's training rows, and score its test rows."""
    train, test = take_rows(data.X, turn.train), take_rows(data.X, turn.test)
    if get_tags(estimator).input_tags.pairwise:
        train, test = (getattr(part, "iloc", part)[:, turn.train] for part in (train, test))
    y = data.labels[data.columns[turn.train]]
    fitted = _for_classes(estimator, data.labels, np.unique(data.columns[turn.train])).fit(train, y)
    return respond(fitted, method, test, data.labels[turn.classes])


def _for_classes(estimator: Any, labels: np.ndarray, present: np.ndarray) -> Any:
    """A clone whose class weights and priors speak only of the classes `present`."""
    estimator = clone(estimator)
    absent = np.delete(labels, present).tolist()
    for name, value in estimator.get_params().items() if absent else ():
        option = name.rpartition("__")[2]
        if option == "class_weight" and isinstance(value, dict):
            estimator.set_params(**{name: {k: w for k, w in value.items() if k not in absent}})
        elif option in ("priors", "class_prior") and np.shape(value) == labels.shape:
            priors = np.asarray(value, dtype=float)[present]
            estimator.set_params(**{name: priors / priors.sum()})
    return estimator
