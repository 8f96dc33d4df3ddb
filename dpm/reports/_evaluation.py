"""The pages that show how one model did on one labelled set."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import average_precision_score, precision_recall_curve
from sklearn.utils import check_consistent_length

from dpm import metrics
from dpm._support.labels import label_indices
from dpm.reports._figures import BLUE, GREY, ORANGE, new_figure
from dpm.reports._page import Page

_MISTAKES_SHOWN = 12


def write_evaluation(
    path: str | os.PathLike[str],
    *,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    best_guess: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike,
    unknown_label: Any = "unknown",
    paths: Sequence[Any] | None = None,
    title: str = "Evaluation",
) -> None:
    """Write one HTML file on the decisions of an open-set classifier.

    It holds the measures, the K + 1 confusion matrix, score histograms of known and unknown
    samples, accuracy against rejection, and thumbnails of the worst mistakes.

    Parameters
    ----------
    path : path-like
        The file to write.
    y_true : array-like of shape (n_samples,)
        True labels. Those outside ``classes`` count as unknown.
    y_pred, best_guess, scores : array-like of shape (n_samples,)
        The decisions, the likeliest known classes, and the output of ``score_samples``.
    classes : array-like of shape (n_classes,)
        The model's ``classes_``.
    unknown_label : str or int, default="unknown"
        The name under which rejections are shown.
    paths : sequence of images, optional
        The photos. Without them the page has no thumbnails.
    title : str, default="Evaluation"
    """
    check_consistent_length(y_true, y_pred, best_guess, scores, paths)
    # From here on a label is a position in `names`; -1, the last, is the unknown one.
    names = [*np.asarray(classes).tolist(), unknown_label]
    truth, decided, guess = (label_indices(classes, y) for y in (y_true, y_pred, best_guess))
    values = np.asarray(scores, dtype=np.float64)
    known, rejected = truth >= 0, decided < 0
    if not len(truth):
        raise ValueError("There are no samples to report on.")

    page = Page(title)
    page.text(f"{known.sum()} samples of known classes and {(~known).sum()} of unknown ones.")
    page.table(["Measure", "Value", "Meaning"], _measures(truth, decided, guess, values))

    page.heading("Scores and rejection")
    figure, ((left, right),) = new_figure(1, 2, width=9.5, height=3.6)
    _draw_histograms(left, values, {"known": known, "unknown": ~known})
    left.set_xlabel("score (higher: more surely known)")
    _draw_accuracy_against_rejection(right, truth, decided, guess, values)
    page.figure(figure, "The curves follow a threshold on the score; the dots are this model.")

    page.heading("Classes")
    counts = np.zeros((len(names), len(names)), dtype=int)
    np.add.at(counts, (truth, decided), 1)
    page.matrix(names, counts, "Confusion matrix: true class down, decision across.")
    page.table(
        ["True class", "Samples", "Right", "Rejected"],
        [
            (str(name), row.sum(), row[k] / row.sum(), row[-1] / row.sum())
            for k, (name, row) in enumerate(zip(names, counts, strict=True))
            if row.any()
        ],
    )

    if paths is not None:
        labels = np.asarray(y_true, dtype=object)
        wrong = known & ~rejected & (truth != decided)
        for heading, mistaken, badness, verb in (
            ("Unknown photos that were accepted", ~known & ~rejected, values, "taken for"),
            ("Known photos that were rejected", known & rejected, -values, "rejected; best guess"),
            ("Known photos given the wrong class", wrong, values, "taken for"),
        ):
            notes = {i: f"{labels[i]}: {verb} {names[guess[i]]}" for i in _worst(mistaken, badness)}
            _show_mistakes(page, f"{heading}: {mistaken.sum()}", notes, paths, values)
    page.write(path)


def write_rare_evaluation(
    path: str | os.PathLike[str],
    *,
    is_rare: ArrayLike,
    predicted_rare: ArrayLike,
    scores: ArrayLike,
    rare_label: Any,
    paths: Sequence[Any] | None = None,
    title: str = "Evaluation",
) -> None:
    """Write one HTML file on the decisions of a rare-class model.

    Parameters
    ----------
    is_rare, predicted_rare : array-like of bool, shape (n_samples,)
        The truth and the decisions.
    scores : array-like of shape (n_samples,)
        Higher for the rare class.
    rare_label : str or int
        The name of the rare class.
    path, paths, title
        As for `write_evaluation`.
    """
    check_consistent_length(is_rare, predicted_rare, scores, paths)
    rare, found = np.asarray(is_rare, dtype=bool), np.asarray(predicted_rare, dtype=bool)
    values = np.asarray(scores, dtype=np.float64)
    if not len(rare):
        raise ValueError("There are no samples to report on.")
    hits = int((rare & found).sum())
    precision, recall = hits / (found.sum() or np.nan), hits / (rare.sum() or np.nan)
    f1 = 2 * hits / (rare.sum() + found.sum() or np.nan)
    average_precision = average_precision_score(rare, values) if rare.any() else None

    page = Page(title)
    page.text(f"{rare.sum()} samples of {rare_label} and {(~rare).sum()} others.")
    page.table(
        ["Precision", "Recall", "F1", "Average precision"],
        [(precision, recall, f1, average_precision)],
    )
    counts = np.bincount(2 * ~rare + ~found, minlength=4).reshape(2, 2)
    page.matrix([rare_label, "other"], counts, "True class down, decision across.")

    figure, ((left, right),) = new_figure(1, 2, width=9.5, height=3.6)
    _draw_histograms(left, values, {"rare": rare, "other": ~rare})
    left.set(xlabel="score (higher: more surely rare)", yscale="log")
    if rare.any():
        precisions, recalls, _ = precision_recall_curve(rare, values)
        right.step(recalls, precisions, where="post", color=BLUE)
        right.plot(recall, precision, "o", color=BLUE)
    right.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    page.figure(figure, "The curve follows a threshold on the score; the dot is this model.")

    if paths is not None:
        for heading, mistaken, badness, note in (
            ("False alarms", found & ~rare, values, f"taken for {rare_label}"),
            ("Missed photos", rare & ~found, -values, f"{rare_label}: missed"),
        ):
            notes = dict.fromkeys(_worst(mistaken, badness), note)
            _show_mistakes(page, f"{heading}: {mistaken.sum()}", notes, paths, values)
    page.write(path)


def _measures(
    truth: NDArray[Any], decided: NDArray[Any], guess: NDArray[Any], scores: NDArray[Any]
) -> list[tuple[str, float, str]]:
    known = truth >= 0
    closed_set = metrics.accuracy_o(truth[known], guess[known])
    return [
        ("Accuracy_O", metrics.accuracy_o(truth, decided), "right decisions, unknown included"),
        ("Accuracy_E", metrics.accuracy_e(truth, decided), "right among accepted samples"),
        ("Closed-set accuracy", closed_set, "right best guesses among known samples"),
        ("False rejects", metrics.false_reject_rate(truth, decided), "rejected among known"),
        ("R_filter", metrics.filter_recall(truth, decided), "rejected among unknown"),
        ("P_filter", metrics.filter_precision(truth, decided), "unknown among rejected"),
        ("AUROC", metrics.auroc(truth, scores), "chance that a known outscores an unknown"),
        ("FPR at 95%", metrics.fpr_at_95(truth, scores), "unknown accepted when 95% of known are"),
        ("OSCR", metrics.oscr(truth, guess, scores), "as AUROC, but the guess must be right too"),
    ]


def _draw_histograms(axes: Any, scores: NDArray[Any], groups: dict[str, NDArray[Any]]) -> None:
    finite = scores[np.isfinite(scores)]
    # A few far-away samples would squeeze the rest into one bar, so they join the outer bars.
    low, high = np.quantile(finite, [0.005, 0.995]) if finite.size else (0.0, 1.0)
    edges = np.histogram_bin_edges(finite, 30, range=(low, high))
    for (name, members), colour in zip(groups.items(), (BLUE, ORANGE), strict=True):
        if members.any():
            axes.hist(scores[members].clip(low, high), edges, color=colour, alpha=0.6, label=name)
    axes.set_ylabel("samples")
    axes.legend(frameon=False)


def _draw_accuracy_against_rejection(
    axes: Any, truth: NDArray[Any], decided: NDArray[Any], guess: NDArray[Any], scores: NDArray[Any]
) -> None:
    n = len(truth)
    order = np.argsort(scores, kind="stable")
    # A threshold can only fall between different scores.
    n_rejected = np.unique(scores[order], return_index=True)[1]
    caught = np.cumsum(np.r_[0, truth[order] < 0])[n_rejected]
    right = np.cumsum((truth == guess)[order][::-1])[::-1][n_rejected]
    share_rejected = np.mean(decided < 0)
    for name, curve, reached, colour in (
        ("Accuracy_O", (right + caught) / n, metrics.accuracy_o(truth, decided), BLUE),
        ("Accuracy_E", right / (n - n_rejected), metrics.accuracy_e(truth, decided), GREY),
    ):
        axes.plot(n_rejected / n, curve, color=colour, label=name)
        axes.plot(share_rejected, reached, "o", color=colour, clip_on=False)
    axes.set(xlabel="share of samples rejected", ylabel="accuracy", xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(frameon=False)


def _worst(mistaken: NDArray[Any], badness: NDArray[Any]) -> list[int]:
    rows = np.flatnonzero(mistaken)
    return rows[np.argsort(-badness[rows], kind="stable")[:_MISTAKES_SHOWN]].tolist()


def _show_mistakes(
    page: Page, heading: str, notes: dict[int, str], images: Sequence[Any], scores: NDArray[Any]
) -> None:
    def name(i: int) -> str:
        is_file = isinstance(images[i], str | os.PathLike)
        return str(Path(*Path(images[i]).parts[-2:])) if is_file else f"sample {i}"

    page.heading(heading)
    if notes:
        page.text(f"The worst {len(notes)}, by score.")
        page.gallery(
            (images[i], [note, f"score {scores[i]:.3g}", name(i)]) for i, note in notes.items()
        )
