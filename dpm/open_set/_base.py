"""From evidence to decisions: all that the open-set estimators have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from dpm._support.kinds import INPUT_FIELDS
from dpm._support.labels import as_labels, choose_unknown_label, label_indices, with_unknown
from dpm._support.sampling import check_class_sizes, tuning_rows
from dpm._support.state import expect, expect_array
from dpm.open_set._decisions import Decisions, join_decisions
from dpm.open_set._options import check_options, follow_threshold_options, no_unknowns_error
from dpm.open_set._sources import EvidenceSource
from dpm.open_set.calibration import (
    MIN_CLASSES,
    Calibration,
    ClassScores,
    ThresholdSettings,
    check_enough_rows,
    choose_mix,
)
from dpm.open_set.scorers import Evidence, KnownScore, Mixes, ScoreTables

Model = TypeVar("Model", bound="OpenSetDecider")

DECISION_FIELDS = (
    *INPUT_FIELDS,
    "classes_",
    "unknown_label_",
    "rule_",
    "tables_",
    "known_score_",
    "calibration_",
    "threshold_",
    "class_scores_",
)
DECISION_IMPLIED = {"class_scores_": None}

# Fewer known samples say too little about the spread of their scores. A rate has its own minimum.
_FEWEST_TO_CALIBRATE = 10


class OpenSetDecider(ClassifierMixin, BaseEstimator, ABC):
    """Decides between K classes and "unknown". A subclass says how evidence is gathered."""

    rule: str
    false_reject_rate: float | None
    unknown_share: float | None
    per_class: bool
    unknown_label: Any

    classes_: np.ndarray
    unknown_label_: Any
    rule_: str
    tables_: ScoreTables | None
    known_score_: KnownScore | None
    calibration_: Calibration | None
    threshold_: float | np.ndarray | None
    class_scores_: ClassScores | None

    @abstractmethod
    def _observe(self, X: Any) -> Iterator[Evidence]:
        """Check `X`, and yield the evidence about it in blocks of rows."""

    def predict(self, X: Any) -> np.ndarray:
        """Return each sample's class, or `unknown_label_` if it is rejected."""
        return np.concatenate([part.label for part in self._decide_blocks(X)])

    def score_samples(self, X: Any) -> np.ndarray:
        """Return how surely each sample is of a known class. Higher is surer.

        Under ``rule="auto"`` the score is continuous, and is rejected below `threshold_`. Under
        an exact rule it is the logarithm of the ratio that the rule compares with one.
        """
        return np.concatenate([part.score for part in self._decide_blocks(X)])

    def p_values(self, X: Any) -> np.ndarray:
        """Return conformal p-values for the hypothesis that each sample is of a known class.

        A known sample gets a p-value of at most r with probability at most r, and
        ``false_reject_rate=r`` rejects exactly those. With `per_class`, this holds in each class.
        """
        check_is_fitted(self)
        if self.rule_ != "auto":
            raise ValueError(f"rule={self.rule_!r} is exact and has no p-values. Use rule='auto'.")
        return np.concatenate([np.asarray(part.p_value) for part in self._decide_blocks(X)])

    def explain(self, X: Any) -> Decisions:
        """Return the labels, best guesses, scores, p-values and class scores, from one pass."""
        return join_decisions(self._decide_blocks(X))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return Accuracy_O: a label outside `classes_` is right to be called unknown."""
        predicted, labels = self.predict(X), as_labels(y)
        check_consistent_length(predicted, labels, sample_weight)
        right = label_indices(self.classes_, predicted) == label_indices(self.classes_, labels)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(right, weights=weights))

    def set_params(self: Model, **params: Any) -> Model:
        """Set parameters. On a fitted model, those of the threshold take effect at once."""
        super().set_params(**params)
        follow_threshold_options(self, params)
        return self

    def set_threshold(
        self: Model,
        *,
        false_reject_rate: float | None = None,
        unknown_share: float | None = None,
        per_class: bool = False,
    ) -> Model:
        """Move a fitted model's threshold, as if it had been fitted with these options.

        No data is needed. With no argument, this returns to the default threshold.
        """
        check_is_fitted(self)
        check_options(self.rule_, false_reject_rate, unknown_share, per_class)
        if self.calibration_ is not None:
            self.threshold_ = self._threshold(
                self.calibration_, false_reject_rate, unknown_share, per_class
            )
        self.false_reject_rate, self.unknown_share = false_reject_rate, unknown_share
        self.per_class = per_class
        return self

    def calibrate(
        self: Model,
        X: Any,
        y: ArrayLike,
        *,
        false_reject_rate: float | None = None,
        unknown_share: float | None = None,
        per_class: bool = False,
    ) -> Model:
        """Set the threshold anew from labelled samples that the model has not seen.

        The classifier and the score stay as they are, which makes the guarantee of
        `false_reject_rate` exact. Labels outside `classes_` mark real unknowns, and these replace
        the left-out classes behind `unknown_share` and the default. An exact rule gets new tables.
        The model keeps its options, unless some are given here.
        """
        check_is_fitted(self)
        options = false_reject_rate, unknown_share, per_class
        if options == (None, None, False):
            options = self.false_reject_rate, self.unknown_share, self.per_class
        check_options(self.rule_, *options)
        evidence = Evidence.join(self._observe(X))
        truth = label_indices(self.classes_, as_labels(y))
        check_consistent_length(evidence.scores, truth)
        if self.known_score_ is None or self.calibration_ is None:
            check_class_sizes(self.classes_, truth)
            self.tables_ = ScoreTables.build(evidence.scores, truth)
            self.class_scores_ = ClassScores.of(evidence.scores, truth)
            return self

        untouched, settings = np.ones(len(truth), dtype=bool), self.calibration_.settings
        fresh = Calibration.of(self.known_score_, evidence, truth, untouched, settings)
        if options[0] is None and 0 < len(fresh.scores) < _FEWEST_TO_CALIBRATE:
            raise ValueError(
                f"Calibration needs at least {_FEWEST_TO_CALIBRATE} known samples, but there are "
                f"{len(fresh.scores)}. Give more, or give only unknown ones."
            )
        calibration = replace(
            fresh if len(fresh.scores) else self.calibration_,
            unknown_scores=(fresh if (truth < 0).any() else self.calibration_).unknown_scores,
        )
        self.threshold_, self.calibration_ = self._threshold(calibration, *options), calibration
        self.false_reject_rate, self.unknown_share, self.per_class = options
        if len(fresh.scores):
            self.class_scores_ = ClassScores.of(evidence.scores, truth)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rule_")

    def _check_feasible(self, classes: np.ndarray, truth: np.ndarray, has_unknowns: bool) -> None:
        """Refuse what these labels cannot meet, before any time goes into training."""
        self._check_options()
        check_class_sizes(classes, truth)
        choose_unknown_label(classes, self.unknown_label)
        if self.false_reject_rate is not None:
            untouched = ~tuning_rows(truth, np.random.RandomState(0))  # Only their number matters.
            check_enough_rows(self.false_reject_rate, self.per_class, classes, truth, untouched)
        if self.unknown_share is not None and len(classes) < MIN_CLASSES and not has_unknowns:
            raise no_unknowns_error(len(classes))

    def _begin_fit(self, classes: np.ndarray) -> None:
        """A fit that fails from here on must not leave a mixture of two models that answers."""
        self.__dict__.pop("rule_", None)
        self.classes_ = classes
        self.unknown_label_ = choose_unknown_label(classes, self.unknown_label)
        self.tables_ = self.known_score_ = self.calibration_ = self.threshold_ = None

    def _fit_decision(
        self,
        source: EvidenceSource,
        truth: np.ndarray,
        tuning: np.ndarray,
        mixes: Mixes,
        rng: np.random.RandomState,
        class_spread: float = 0.0,
    ) -> Evidence:
        """Learn the score from the `tuning` rows, then the threshold. Return the evidence used."""
        holdouts = []
        if self.rule == "auto" and len(self.classes_) >= MIN_CLASSES:
            holdouts = source.leave_classes_out(mixes.cue_names, rng)
        variant, mix = choose_mix(mixes, holdouts, tuning)
        evidence = source.held_out(variant)
        self.class_scores_ = ClassScores.of(evidence.scores, truth)
        if self.rule != "auto":
            self.tables_ = ScoreTables.build(evidence.scores, truth)
            return evidence

        score = KnownScore.learn(evidence.take(tuning), mix, class_spread)
        calibration = Calibration.of(score, evidence, truth, ~tuning, ThresholdSettings())
        if holdouts:
            expected = holdouts[variant].expected_unknown_scores(mix, calibration.scores)
            calibration.unknown_scores = np.concatenate([calibration.unknown_scores, expected])
        self.known_score_, self.calibration_ = score, calibration
        self.threshold_ = self._threshold(
            calibration, self.false_reject_rate, self.unknown_share, self.per_class
        )
        return evidence

    def _threshold(
        self, calibration: Calibration, rate: float | None, share: float | None, per_class: bool
    ) -> float | np.ndarray:
        if rate is not None:
            check_enough_rows(
                rate, per_class, self.classes_, calibration.truth, calibration.untouched
            )
            if per_class:
                return calibration.thresholds_per_class(rate, len(self.classes_))
            return calibration.threshold_for_rate(rate)
        if share is None:
            return calibration.default_threshold()
        if not len(calibration.unknown_scores):
            raise no_unknowns_error(len(self.classes_))
        return calibration.threshold_for_share(share)

    def _decide_blocks(self, X: Any) -> Iterator[Decisions]:
        check_is_fitted(self)
        for evidence in self._observe(X):
            guesses = evidence.guesses
            rejected, score, p_value = self._judge(evidence, guesses)
            label = with_unknown(self.classes_, guesses, rejected, self.unknown_label_)
            yield Decisions(label, self.classes_[guesses], score, p_value, evidence.scores)

    def _judge(
        self, evidence: Evidence, guesses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Whether each sample is rejected, its score and its p-value."""
        if self.known_score_ is None or self.calibration_ is None or self.threshold_ is None:
            assert self.tables_ is not None
            return *self.tables_.decide(evidence.scores, self.rule_), None
        if isinstance(self.threshold_, np.ndarray):
            each = self.known_score_.for_each_class(evidence)
            # Only if every class refuses it: the guessed class need not be the sample's own.
            rejected = np.asarray((each < self.threshold_).all(axis=1))
            score = each[np.arange(len(each)), guesses]
            return rejected, score, self.calibration_.p_values_per_class(each)
        score = self.known_score_.of_guesses(evidence)
        return score < self.threshold_, score, self.calibration_.p_values(score)

    def _has_distances(self) -> bool:
        return False

    def _check_options(self) -> None:
        check_options(self.rule, self.false_reject_rate, self.unknown_share, self.per_class)

    def _check_state(self) -> None:
        self._check_options()
        if self.__sklearn_is_fitted__():
            self._check_fitted_state()

    def _check_fitted_state(self) -> None:
        check_options(self.rule_, self.false_reject_rate, self.unknown_share, self.per_class)
        n_classes = len(expect_array(self.classes_, "biufUO", (None,)))
        expect(len(set(self.classes_.tolist())) == n_classes > 0, "distinct classes")
        expect(self.unknown_label_ is not None, "a label for unknown samples")
        choose_unknown_label(self.classes_, self.unknown_label_)
        if (ranked := self.class_scores_) is not None:
            expect(
                isinstance(ranked, ClassScores) and ranked.truth.max() < n_classes,
                "class scores of the model's classes",
            )
        if self.rule_ != "auto" or self.tables_ is not None:
            tables = self.tables_
            expect(
                isinstance(tables, ScoreTables) and len(tables.scores) == n_classes,
                "a table of scores for each class",
            )
        if self.rule_ != "auto":
            parts = (self.known_score_, self.calibration_, self.threshold_)
            expect(all(part is None for part in parts), "no threshold under an exact rule")
            return
        expect(
            isinstance(self.known_score_, KnownScore)
            and (self._has_distances() or not self.known_score_.needs_distances),
            "a score whose cues the model can measure",
        )
        expect(
            isinstance(self.calibration_, Calibration)
            and self.calibration_.truth.max() < n_classes,
            "calibration scores of the model's classes",
        )
        if isinstance(self.threshold_, np.ndarray):
            expect_array(self.threshold_, "f", (n_classes,))
        else:
            expect(
                isinstance(self.threshold_, float) and np.isfinite(self.threshold_), "a threshold"
            )
