"""The fitted fields that all open-set estimators save, and the vetting of a file's."""

from __future__ import annotations

from typing import Any

import numpy as np

from dpm._support.kinds import INPUT_FIELDS
from dpm._support.labels import choose_unknown_label
from dpm._support.state import expect, expect_array
from dpm.open_set._options import check_options
from dpm.open_set.calibration import Calibration, ClassScores
from dpm.open_set.scorers import KnownScore, ScoreTables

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


def check_decision_state(model: Any, has_distances: bool) -> None:
    """Raise ValueError unless the fitted fields go together."""
    check_options(model.rule_, model.false_reject_rate, model.unknown_share, model.per_class)
    n_classes = len(expect_array(model.classes_, "biufUO", (None,)))
    expect(len(set(model.classes_.tolist())) == n_classes > 0, "distinct classes")
    expect(model.unknown_label_ is not None, "a label for unknown samples")
    choose_unknown_label(model.classes_, model.unknown_label_)
    if (ranked := model.class_scores_) is not None:
        expect(
            isinstance(ranked, ClassScores) and ranked.truth.max() < n_classes,
            "class scores of the model's classes",
        )
    if model.rule_ != "auto" or model.tables_ is not None:
        tables = model.tables_
        expect(
            isinstance(tables, ScoreTables) and len(tables.scores) == n_classes,
            "a table of scores for each class",
        )
    if model.rule_ != "auto":
        parts = (model.known_score_, model.calibration_, model.threshold_)
        expect(all(part is None for part in parts), "no threshold under an exact rule")
        return
    expect(
        isinstance(model.known_score_, KnownScore)
        and (has_distances or not model.known_score_.needs_distances),
        "a score whose cues the model can measure",
    )
    offsets = model.known_score_.offsets
    expect(offsets is None or len(offsets) == n_classes, "an offset for each class")
    expect(
        isinstance(model.calibration_, Calibration) and model.calibration_.truth.max() < n_classes,
        "calibration scores of the model's classes",
    )
    if isinstance(model.threshold_, np.ndarray):
        expect_array(model.threshold_, "f", (n_classes,))
    else:
        expect(isinstance(model.threshold_, float) and np.isfinite(model.threshold_), "a threshold")
