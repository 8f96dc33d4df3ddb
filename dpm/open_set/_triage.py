"""What `OpenSetClassifier` can say beyond one label for each sample alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from dpm._support.checks import check_share
from dpm.batch import Triage
from dpm.open_set._batch_decision import decide_batch
from dpm.open_set._label_sets import LabelSets

if TYPE_CHECKING:
    from dpm.open_set._classifier import OpenSetClassifier


class TriageMixin:
    """Gives `OpenSetClassifier` its `triage` and `predict_sets`."""

    def triage(
        self,
        X: Any,
        *,
        false_reject_rate: float | None = None,
        false_discovery_rate: float | None = None,
        groups: ArrayLike | None = None,
    ) -> Triage:
        """Decide a whole batch together, count its strangers, and propose new classes.

        With neither rate, this keeps the model's own `false_reject_rate`, or else decides for the
        most right answers. The order of the rows does not matter, and the model is left unchanged.

        Parameters
        ----------
        X : table of numbers, of shape (n, d)
        false_reject_rate : float, optional
            Reject at most this share of the batch's known samples.
        false_discovery_rate : float, optional
            Of the rejected samples, at most this share are to be known ones.
        groups : array of shape (n,), optional
            Give shots of one thing the same group, so that they do not pass for a new class.
            Copies and near copies are found without it.
        """
        model = cast("OpenSetClassifier", self)
        check_can_triage(model, false_reject_rate, false_discovery_rate)
        return decide_batch(model, X, false_reject_rate, false_discovery_rate, groups)

    def predict_sets(self, X: Any, miss_rate: float = 0.1) -> np.ndarray:
        """Return n x K booleans: the classes that each sample may belong to.

        A known sample's class is missed with a probability of at most `miss_rate`. A set may be
        empty. It says nothing about whether the sample is known: `predict` and `triage` do that.
        """
        model = cast("OpenSetClassifier", self)
        check_is_fitted(model)
        check_share("miss_rate", miss_rate)
        if model.class_scores_ is None:
            raise ValueError(
                "This model was trained by an earlier version of dpm, which did not keep the "
                "held-out scores that predict_sets needs. Train it again, or call calibrate with "
                "labelled samples that it has not seen."
            )
        choose = LabelSets(model.class_scores_, model.response_method_, miss_rate)
        scores = (model._respond(part, model.response_method_).scores for part in model._blocks(X))
        return np.concatenate([choose(block) for block in scores])


def check_can_triage(
    model: OpenSetClassifier, false_reject_rate: float | None, false_discovery_rate: float | None
) -> None:
    """Raise what `triage` would raise about the model and the rates, before any row is computed."""
    check_is_fitted(model)
    if false_reject_rate is not None:
        check_share("false_reject_rate", false_reject_rate)
    if false_discovery_rate is not None:
        check_share("false_discovery_rate", false_discovery_rate)
        if false_reject_rate is not None:
            raise ValueError(
                "Give false_reject_rate or false_discovery_rate, not both: each sets the threshold."
            )
    if model.class_scores_ is not None and model.references_ is None:
        raise ValueError(
            "triage needs a model of numeric rows that was fitted on samples of every class. "
            "Fit it so, with texts or other samples turned into vectors, or use predict."
        )
    if model.references_ is None or model.references_.provenance is None:
        raise ValueError(
            "This model was trained by an earlier version of dpm, which did not keep the "
            "held-out scores that triage needs. Train it again; predict works as it is."
        )
