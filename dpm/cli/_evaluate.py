"""``dpm evaluate``: measure a model on labelled folders."""

import json
import math
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from dpm import metrics, reports
from dpm.cli._console import note, percent, print_table
from dpm.cli._models import finds_rare_class, load_with_threshold
from dpm.cli._photos import LabelledPhotos, PhotoReader, list_photos
from dpm.io import check_writable
from dpm.photos import Answer

# The keys of the JSON output, and their titles in the table.
_TITLES = {
    "accuracy_o": "Right decisions, unknown included (Accuracy_O)",
    "accuracy_e": "Right among accepted photos (Accuracy_E)",
    "closed_set_accuracy": "Right best guesses for known photos",
    "false_reject_rate": "Known photos rejected",
    "filter_recall": "Unknown photos rejected (R_filter)",
    "filter_precision": "Rejected photos that are unknown (P_filter)",
    "auroc": "AUROC, known against unknown",
    "fpr_at_95": "Unknown accepted when 95% of known are",
    "oscr": "Area under the OSCR curve",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "average_precision": "Average precision",
}

Figures = dict[str, Any]


def run(args: Namespace) -> None:
    model = load_with_threshold(args.model, args)
    if args.report is not None:
        reports.require_extra()
        check_writable(args.report)
    photos = list_photos(args.folder)
    if not set(map(str, model.classes_)).intersection(photos.labels):
        note(f"warning: no folder in {args.folder} is named like one of the model's classes")

    reader = PhotoReader(args)
    results = list(reader.answers(model, photos.paths))
    photos = photos.where([isinstance(result, Answer) for result in results])
    answers = [result for result in results if isinstance(result, Answer)]
    evaluate = _evaluate_rare if finds_rare_class(model) else _evaluate_open_set
    figures = {"photos": len(answers), "skipped": len(results) - len(answers)}
    figures |= evaluate(model, photos, answers, args.report)

    if args.format == "json":
        undefined = [name for name in _TITLES if math.isnan(figures.get(name, 0))]
        print(json.dumps(figures | dict.fromkeys(undefined)))
    else:
        _print_tables(figures)
    reader.report_skipped()


def _evaluate_open_set(
    model: Any, photos: LabelledPhotos, answers: list[Answer], report: str | None
) -> Figures:
    # Folder names are text, so labels are compared as text, whatever the model was trained with.
    classes, unknown = list(map(str, model.classes_)), str(model.unknown_label_)
    y_true = metrics.mark_unknown(photos.labels, classes, unknown)
    y_pred = np.array([str(answer.label) for answer in answers])
    guesses = np.array([str(answer.best_guess) for answer in answers])
    scores = np.array([answer.score for answer in answers])
    if report is not None:
        reports.write_evaluation(
            report,
            y_true=photos.labels,
            y_pred=y_pred,
            best_guess=guesses,
            scores=scores,
            classes=classes,
            unknown_label=unknown,
            paths=photos.paths,
        )
    known = y_true != unknown
    return {
        "accuracy_o": metrics.accuracy_o(y_true, y_pred, unknown),
        "accuracy_e": metrics.accuracy_e(y_true, y_pred, unknown),
        "closed_set_accuracy": metrics.accuracy_o(y_true[known], guesses[known], unknown),
        "false_reject_rate": metrics.false_reject_rate(y_true, y_pred, unknown),
        "filter_recall": metrics.filter_recall(y_true, y_pred, unknown),
        "filter_precision": metrics.filter_precision(y_true, y_pred, unknown),
        "auroc": metrics.auroc(y_true, scores, unknown),
        "fpr_at_95": metrics.fpr_at_95(y_true, scores, unknown),
        "oscr": metrics.oscr(y_true, guesses, scores, unknown),
        "folders": _by_folder(
            photos.labels,
            {"known": classes},
            correct=y_pred == y_true,
            rejected=y_pred == unknown,
        ),
    }


def _evaluate_rare(
    model: Any, photos: LabelledPhotos, answers: list[Answer], report: str | None
) -> Figures:
    rare_label = str(model.pos_label_)
    rare = np.array([label == rare_label for label in photos.labels])
    found = np.array([str(answer.label) == rare_label for answer in answers])
    scores = np.array([answer.score for answer in answers])
    if report is not None:
        reports.write_rare_evaluation(
            report,
            is_rare=rare,
            predicted_rare=found,
            scores=scores,
            rare_label=rare_label,
            paths=photos.paths,
        )
    precision, recall, f1, _ = precision_recall_fscore_support(
        rare, found, average="binary", zero_division=np.nan
    )
    return {
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "average_precision": average_precision_score(rare, scores) if rare.any() else math.nan,
        "folders": _by_folder(photos.labels, {"rare": [rare_label]}, correct=found == rare),
    }


def _by_folder(
    folders: list[str], roles: dict[str, list[str]], **flags: np.ndarray
) -> list[Figures]:
    """For each folder: whether it has each role, and the share of its photos with each flag."""
    names = np.array(folders)
    return [
        {"folder": folder, "photos": size}
        | {role: folder in members for role, members in roles.items()}
        | {flag: float(values[names == folder].mean()) for flag, values in flags.items()}
        for folder, size in Counter(folders).items()
    ]


def _print_tables(figures: Figures) -> None:
    rows = [(title, percent(figures[name])) for name, title in _TITLES.items() if name in figures]
    print_table([("Photos", f"{figures['photos']:,}"), *rows])
    print()
    header = [name.capitalize() for name in figures["folders"][0]]
    print_table([header, *([_cell(v) for v in row.values()] for row in figures["folders"])])


def _cell(value: Any) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return percent(value) if isinstance(value, float) else value
