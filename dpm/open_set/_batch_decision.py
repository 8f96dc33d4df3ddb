"""From a fitted model and a batch to the plain arrays of `dpm.batch`, and back to labels."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import ks_2samp

from dpm._support.fingerprints import fingerprints
from dpm._support.labels import with_unknown
from dpm.batch import HeldOut, Samples, ScoredBatch, Triage, discoveries
from dpm.open_set._coordinates import reference_coordinates
from dpm.open_set._inputs import numeric_matrix
from dpm.open_set.calibration import ThresholdSettings
from dpm.open_set.geometry import Provenance
from dpm.open_set.scorers import Evidence

if TYPE_CHECKING:
    from dpm.open_set._classifier import OpenSetClassifier

_CALLER = 4  # The stack level of whoever called `triage`.
_NOTABLE_DRIFT = 0.5


def decide_batch(
    model: OpenSetClassifier,
    X: Any,
    false_reject_rate: float | None,
    false_discovery_rate: float | None,
    groups: ArrayLike | None,
) -> Triage:
    """`triage`, once its rates have been checked and the model is known to have what it needs."""
    references, score = model.references_, model.known_score_
    assert references is not None and references.provenance is not None
    past = references.provenance
    keys = _keys(model._validate(X, model._wrapped()))
    bursts = _group_numbers(groups, len(keys))
    evidence = Evidence.join(model._observe(X))
    alone = evidence.scores.max(axis=1) if score is None else score.of_guesses(evidence)
    floor = -np.inf if score is None else score.veto_level

    training = Samples(
        references.points, past.scores, past.guesses, past.groups, _keys(references.points)
    )
    samples = Samples(reference_coordinates(model, X), alone, evidence.guesses, bursts, keys)
    batch = ScoredBatch.of(training, references.truth, samples, floor)
    recalibrated = _calibration_elsewhere(model, past)
    if recalibrated is not None:
        batch = replace(batch, scores=alone, held_out=recalibrated, trust=0.0, drift=0.0)
    elif batch.drift > _NOTABLE_DRIFT:
        _warn_of_drift()

    p_values = batch.held_out.p_values(batch.scores)
    if false_discovery_rate is not None:
        rejected = discoveries(p_values, false_discovery_rate)
    elif rate := false_reject_rate or model.false_reject_rate:
        if model.per_class and recalibrated is not None:
            p_values = np.asarray(model._judge(evidence, evidence.guesses)[2])
        elif model.per_class and score is not None:
            deficits = alone[:, None] - score.for_each_class(evidence)
            p_values = batch.p_values_per_class(deficits, past.scores - past.own_scores)
        _warn_if_out_of_reach(rate, batch.smallest_p_value(model.per_class))
        rejected = p_values <= rate
    else:
        threshold = batch.best_threshold(_usual_threshold(model, past))
        rejected = (batch.scores < threshold) | (alone < floor)

    return Triage(
        label=with_unknown(model.classes_, evidence.guesses, rejected, model.unknown_label_),
        best_guess=model.classes_[evidence.guesses],
        score=batch.scores,
        p_value=p_values,
        group=batch.groups(rejected),
        unknown_share=batch.share.estimate,
        unknown_share_interval=(batch.share.low, batch.share.high),
        accepted_error=batch.accepted_error(rejected),
        class_scores=evidence.scores,
    )


def _keys(X: Any) -> np.ndarray:
    keys = fingerprints(numeric_matrix(X))
    assert keys is not None
    return keys


def _group_numbers(groups: ArrayLike | None, n_rows: int) -> np.ndarray:
    """A number for each group. A sample whose group is None or NaN stands alone."""
    if groups is None:
        return np.arange(n_rows)
    names = np.asarray(groups, dtype=object)
    if names.shape != (n_rows,):
        raise ValueError(
            f"groups must have one entry for each of the {n_rows} samples, "
            f"but has shape {names.shape}."
        )
    firsts: dict[Any, int] = {}
    return np.array([
        row if name is None or (name == name) is False else firsts.setdefault(name, row)
        for row, name in enumerate(names.tolist())
    ])  # fmt: skip


def _usual_threshold(model: OpenSetClassifier, past: Provenance) -> float:
    if model.threshold_ is None:  # An exact rule has none on the classifier's own score.
        return float(np.quantile(past.scores, ThresholdSettings().rate_without_unknowns))
    return float(model.threshold_)


def _calibration_elsewhere(model: OpenSetClassifier, past: Provenance) -> HeldOut | None:
    """The samples given to `calibrate`, if they scored clearly lower than the training samples.

    A batch like those would look like one large herd beside the training samples.
    """
    calibration = model.calibration_
    if calibration is None or not calibration.untouched.all():
        return None
    test = ks_2samp(calibration.scores, past.scores, alternative="greater", method="asymp")
    if test.pvalue > 0.01 or test.statistic < 0.1:
        return None
    warnings.warn(
        "The model was calibrated on samples that differ from its training samples, so triage "
        "judges each sample alone. To have them judged together, train on those samples too.",
        stacklevel=_CALLER,
    )
    size = len(calibration.scores)
    return HeldOut(calibration.scores, calibration.correct, np.full(size, 1 / size))


def _warn_of_drift() -> None:
    warnings.warn(
        "Even the samples that the model is surest of differ from its training samples, as after "
        "a change of camera or light. Triage has allowed for that, but its rates and estimates are "
        "rougher. To make them hold again, teach the model some samples of this batch.",
        stacklevel=_CALLER,
    )


def _warn_if_out_of_reach(rate: float, smallest_p_value: float) -> None:
    if rate < smallest_p_value:
        warnings.warn(
            f"At false_reject_rate={rate:g} nothing can be rejected: the model has too few "
            "training samples of the classes in this batch. Train on more, or ask for a rate of "
            f"at least {np.ceil(smallest_p_value * 1000) / 1000:g}.",
            stacklevel=_CALLER,
        )
