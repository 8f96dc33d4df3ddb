"""How well a model's answers agree with the true labels, each figure with its interval."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from dpm import metrics
from dpm._support.intervals import Interval
from dpm.assessment._intervals import accepted_unknown_interval, f1_interval, wilson


class Figure(NamedTuple):
    """A share from 0 to 1, which is NaN where there was nothing to count."""

    value: float
    interval: Interval

    @classmethod
    def among(cls, value: float, counted: Any) -> "Figure":
        """A figure that is a mean over the samples marked in `counted`."""
        return cls(value, wilson(value, int(np.sum(counted))))


def open_set_figures(
    y_true: np.ndarray, y_pred: np.ndarray, guesses: np.ndarray, scores: np.ndarray, unknown: str
) -> dict[str, Figure]:
    """The measures of `dpm.metrics`, for labels in which strangers are marked `unknown`."""
    known, rejected = y_true != unknown, y_pred == unknown
    # A mean over pairs of a known and an unknown sample varies no more than one over the fewer.
    fewer = min(known.sum(), (~known).sum())
    counted = {
        metrics.accuracy_o: len(y_true),
        metrics.accuracy_e: ~rejected,
        metrics.false_reject_rate: known,
        metrics.filter_recall: ~known,
        metrics.filter_precision: rejected,
    }
    return {
        measure.__name__: Figure.among(measure(y_true, y_pred, unknown), samples)
        for measure, samples in counted.items()
    } | {
        "closed_set_accuracy": Figure.among(
            metrics.accuracy_o(y_true[known], guesses[known], unknown), known
        ),
        "auroc": Figure.among(metrics.auroc(y_true, scores, unknown), fewer),
        "fpr_at_95": Figure(
            metrics.fpr_at_95(y_true, scores, unknown),
            accepted_unknown_interval(scores[known], scores[~known], 0.95),
        ),
        "oscr": Figure.among(metrics.oscr(y_true, guesses, scores, unknown), fewer),
    }


def rare_class_figures(
    rare: np.ndarray, found: np.ndarray, scores: np.ndarray
) -> dict[str, Figure]:
    """Precision, recall, F1 and average precision, from marks of the rare and of those found."""
    precision, recall, f1, _ = precision_recall_fscore_support(
        rare, found, average="binary", zero_division=np.nan
    )
    average = average_precision_score(rare, scores) if rare.any() else math.nan
    return {
        "precision": Figure.among(precision, found),
        "recall": Figure.among(recall, rare),
        "f1": Figure(f1, f1_interval(int((rare & found).sum()), int((rare != found).sum()))),
        "average_precision": Figure.among(average, rare),
    }


def by_label(
    labels: list[str], roles: dict[str, list[str]], **flags: np.ndarray
) -> list[dict[str, Any]]:
    """For each label: whether it has each role, and the share of its samples with each flag."""
    names = np.array(labels)
    return [
        {"folder": label, "photos": size}
        | {role: label in members for role, members in roles.items()}
        | {flag: float(values[names == label].mean()) for flag, values in flags.items()}
        for label, size in Counter(labels).items()
    ]
