"""How an open-set estimator learns its score, and sets and moves its threshold."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from dpm._support.copies import LEFT_OUT
from dpm._support.labels import (
    choose_unknown_label,
    warn_of_twin_classes,
)
from dpm._support.sampling import check_class_sizes, tuning_rows
from dpm.open_set._answers import Answering
from dpm.open_set._options import check_options, follow_threshold_options, no_unknowns_error
from dpm.open_set._small_classes import class_offsets
from dpm.open_set._sources import EvidenceSource, HeldOut
from dpm.open_set._state import check_decision_state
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

# Fewer known samples say too little about the spread of their scores. A rate has its own minimum.
_FEWEST_TO_CALIBRATE = 10


class OpenSetDecider(Answering):
    """All that `OpenSetClassifier` and `DoubleProbabilityModel` have in common."""

    rule: str
    false_reject_rate: float | None
    unknown_share: float | None
    per_class: bool
    unknown_label: Any

    def set_params(self: Model, **params: Any) -> Model:
        """Set parameters. On a fitted model, those of the threshold take effect at once."""
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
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
        The model keeps its options, unless some are given here. Samples that it was trained on
        are left out, with a warning.
        """
        check_is_fitted(self)
        options = false_reject_rate, unknown_share, per_class
        if options == (None, None, False):
            options = self.false_reject_rate, self.unknown_share, self.per_class
        check_options(self.rule_, *options)
        evidence, truth = Evidence.join(self._observe(X)), self._truth(y)
        check_consistent_length(evidence.scores, truth)
        if options[0] is not None and (truth < 0).all():
            warnings.warn(
                "false_reject_rate sets the threshold from known samples, and all of these are "
                "unknown, so they do not move it. Give known samples too, or give unknown_share.",
                stacklevel=2,
            )
        seen = self._seen_in_training(X, LEFT_OUT, self._lies_on_training_rows(evidence))
        if seen.any():
            evidence, truth = evidence.take(~seen), truth[~seen]

        if self.rule_ == "auto":
            calibration = self._recalibrated(evidence, truth, has_rate=options[0] is not None)
            self.threshold_, self.calibration_ = self._threshold(calibration, *options), calibration
            self.false_reject_rate, self.unknown_share, self.per_class = options
        elif not seen.all():
            check_class_sizes(self.classes_, truth)
            self.tables_ = ScoreTables.build(evidence.scores, truth)
        if (truth >= 0).any():
            self.class_scores_ = ClassScores.of(evidence, truth)
        return self

    def _recalibrated(self, evidence: Evidence, truth: np.ndarray, has_rate: bool) -> Calibration:
        """The calibration, with new known samples and new unknown ones in place of the old."""
        score, old = self.known_score_, self.calibration_
        assert score is not None and old is not None
        new = Calibration.of(score, evidence, truth, np.ones(len(truth), dtype=bool), old.settings)
        if not has_rate and 0 < len(new.scores) < _FEWEST_TO_CALIBRATE:
            raise ValueError(
                f"Calibration needs at least {_FEWEST_TO_CALIBRATE} known samples, but there are "
                f"{len(new.scores)}. Give more, or give only unknown ones."
            )
        unknown_scores = (new if len(new.unknown_scores) else old).unknown_scores
        return replace(new if len(new.scores) else old, unknown_scores=unknown_scores)

    def _check_feasible(self, classes: np.ndarray, truth: np.ndarray, has_unknowns: bool) -> None:
        """Refuse what these labels cannot meet, before any time goes into training."""
        self._check_options()
        if not self._may_lack_classes():
            check_class_sizes(classes, truth)
        choose_unknown_label(classes, self.unknown_label)
        if self.false_reject_rate is not None:
            untouched = ~tuning_rows(truth, np.random.RandomState(0))  # Only their number matters.
            check_enough_rows(self.false_reject_rate, self.per_class, classes, truth, untouched)
        if self.unknown_share is not None and len(classes) < MIN_CLASSES and not has_unknowns:
            raise no_unknowns_error(len(classes))

    def _may_lack_classes(self) -> bool:
        return False

    def _begin_fit(self, classes: np.ndarray) -> None:
        """A fit that fails from here on must not leave a mixture of two models that answers."""
        self.__dict__.pop("rule_", None)
        self.__dict__.pop("examples_", None)  # The commands keep the training rows there.
        self.classes_ = classes
        self.unknown_label_ = choose_unknown_label(classes, self.unknown_label)
        warn_of_twin_classes(classes, self.unknown_label_)
        self.tables_ = self.known_score_ = self.calibration_ = self.threshold_ = None

    def _fit_decision(
        self,
        source: EvidenceSource,
        truth: np.ndarray,
        tuning: np.ndarray,
        mixes: Mixes,
        rng: np.random.RandomState,
        class_spread: float = 0.0,
        counted: np.ndarray | slice = slice(None),
        optimism: float = 0.0,
    ) -> HeldOut:
        """Learn the score from the `tuning` rows, then the threshold from the `counted` ones.

        A class that is left out has one class fewer to resemble than a real stranger has. Its
        scores are taken to lie too far below the known ones by `optimism` / K of the way.
        """
        holdouts = []
        if self.rule == "auto" and len(self.classes_) >= MIN_CLASSES:
            holdouts = source.leave_classes_out(mixes.cue_names, rng)
        variant, mix = choose_mix(mixes, holdouts, tuning)
        held_out = HeldOut(source.held_out(variant), np.empty(0), np.empty(0, np.intp))
        evidence, truth, tuning = held_out.evidence.take(counted), truth[counted], tuning[counted]
        self.class_scores_ = ClassScores.of(evidence, truth)
        if self.rule != "auto":
            self.tables_ = ScoreTables.build(evidence.scores, truth)
            return held_out

        score = KnownScore.learn(evidence.take(tuning), mix, class_spread)
        score.offsets = class_offsets(score, evidence, truth, source.small_class_lift)
        calibration = Calibration.of(score, evidence, truth, ~tuning, ThresholdSettings())
        if holdouts:
            holdout = holdouts[variant]
            expected = holdout.expected_unknown_scores(mix, calibration.scores)
            expected *= 1 - optimism / len(self.classes_)
            held_out = HeldOut(held_out.evidence, expected, holdout.rows[holdout.unknown])
            calibration.unknown_scores = np.concatenate([calibration.unknown_scores, expected])
        self.known_score_, self.calibration_ = score, calibration
        self.threshold_ = self._threshold(
            calibration, self.false_reject_rate, self.unknown_share, self.per_class
        )
        return held_out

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

    def _check_options(self) -> None:
        check_options(self.rule, self.false_reject_rate, self.unknown_share, self.per_class)

    def _check_state(self) -> None:
        self._check_options()
        if self.__sklearn_is_fitted__():
            self._check_fitted_state()

    def _check_fitted_state(self) -> None:
        check_decision_state(self, has_distances=False)
