"""The steps of `OpenSetClassifier.fit` that end in held-out evidence about every row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import get_tags

from dpm.open_set import _rehearsal as rehearsals
from dpm.open_set._evidence import Evidence
from dpm.open_set._inputs import numeric_matrix
from dpm.open_set._learners import (
    NARROWINGS,
    AnyLearner,
    SvmLearner,
    TrainingSet,
    choose_response,
    is_frozen,
    respond,
    warn_of_unfolded_classes,
)
from dpm.open_set._mixes import SCORE_ONLY_MIXES, TABLE_MIXES, WIDE_MIXES, Mixes
from dpm.open_set._neighbours import References, measure_out_of_fold
from dpm.open_set._rehearsal import Rehearsal
from dpm.open_set._space import Space, class_spread
from dpm.svm import KernelSVC


class Training(NamedTuple):
    """What is asked for. An exact rule is not `auto`, and needs only the scores."""

    response_method: str
    auto: bool
    choose_width: bool
    n_jobs: int | None


class Trained(NamedTuple):
    """The fitted parts, and what the score and threshold are to be made from."""

    estimator: Any
    method: str
    space: Space | None
    references: References | None
    spread: float
    evidence: Evidence
    mix: np.ndarray
    rehearsal: Rehearsal | None


def train(
    estimator: Any,
    data: TrainingSet,
    truth: np.ndarray,
    tuning: np.ndarray,
    options: Training,
    rng: np.random.RandomState,
) -> Trained:
    """Fit the classifier and the references, choosing among candidates on the `tuning` rows."""
    method = choose_response(estimator, options.response_method)
    n_classes = int(truth.max()) + 1
    space = references = points = distances = None
    spread = 0.0
    has_coordinates = options.auto and not get_tags(estimator).input_tags.pairwise
    if has_coordinates and (matrix := numeric_matrix(data.X)) is not None:
        space, points = Space.learn(matrix, truth, tuning, rng)
        references, distances = measure_out_of_fold(points, truth, data.folds, rng, options.n_jobs)
        spread = class_spread(points[tuning], truth[tuning])

    can_rehearse = options.auto and n_classes >= rehearsals.MIN_CLASSES
    mixes = _candidate_mixes(space)
    mix, rehearsal = mixes.weights[0], None
    if is_frozen(estimator):
        evidence = Evidence(respond(estimator, method, data.X, data.labels), distances)
        if can_rehearse:
            rehearsal = rehearsals.rehearse_by_hiding(evidence, truth, rng)
            mix = mixes.choose([rehearsal], tuning)[1]
    elif len(data.labels) == 1:
        _check_one_class(options, points)
        estimator, evidence = None, Evidence(np.zeros((len(truth), 1)), distances)
    else:
        warn_of_unfolded_classes(data)
        learner, variant = _learner(estimator, method, data, options), 0
        if can_rehearse and (rounds := rehearsals.plan_rounds(truth, data.folds, rng)):
            seen = rehearsals.distances_in_rounds(rounds, points, truth, options.n_jobs)
            tried = [
                rehearsals.rehearse(rounds, scores, seen, truth)
                for scores in learner.rehearse(rounds)
            ]
            variant, mix = mixes.choose(tried, tuning)
            rehearsal = tried[variant]
        estimator, scores = learner.train(variant)
        evidence = Evidence.of(scores, n_classes)._replace(distances=distances)
    return Trained(estimator, method, space, references, spread, evidence, mix, rehearsal)


def _candidate_mixes(space: Space | None) -> Mixes:
    if space is None:
        return SCORE_ONLY_MIXES
    return TABLE_MIXES if space.signs is None else WIDE_MIXES


def _learner(
    estimator: Any, method: str, data: TrainingSet, options: Training
) -> AnyLearner | SvmLearner:
    if type(estimator) is KernelSVC and method == "decision_function":
        narrowings = NARROWINGS if options.choose_width else NARROWINGS[:1]
        return SvmLearner(estimator, data, narrowings, options.n_jobs)
    return AnyLearner(estimator, method, data, options.n_jobs)


def _check_one_class(options: Training, points: np.ndarray | None) -> None:
    if not options.auto:
        raise ValueError("The exact rules compare classes, but y has 1 class. Use rule='auto'.")
    if points is None:
        raise ValueError(
            "y has 1 class, so only distance can tell an unknown, and that needs X to be a table "
            "of numbers. Add a class, or give examples of other things as X_unknown."
        )
