"""``dpm evaluate``: measure a model on labelled photos."""

import json
import math
from argparse import Namespace
from typing import Any

import numpy as np

from dpm import metrics, reports
from dpm.assessment import (
    CONFIDENCE,
    Figure,
    by_label,
    open_set_figures,
    rare_class_figures,
    wilson,
)
from dpm.cli._console import count, note, percent, print_table
from dpm.cli._models import as_model_labels, finds_rare_class, load_with_threshold
from dpm.cli._output import check_output
from dpm.cli._reader import Reader
from dpm.cli._samples import Samples, read_labelled, source_of
from dpm.photos import Answer, recognise_training_samples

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

Results = tuple[dict[str, Figure], list[dict[str, Any]]]


def run(args: Namespace) -> None:
    model = load_with_threshold(args.model, args)
    if args.report is not None:
        reports.require_extra()
        check_output(args.report, args.model, args.folder, args.labels)
    samples = read_labelled(args, model)
    # Labels are compared as text, whatever the model was trained with.
    samples = samples._replace(labels=list(map(str, as_model_labels(model, samples.labels))))
    if not set(map(str, model.classes_)).intersection(samples.labels):
        note(f"warning: no label in {source_of(args)} is one of the model's classes")

    reader = Reader(args)
    results = list(reader.answers(model, samples))
    samples = samples.where([isinstance(result, Answer) for result in results])
    answers = [result for result in results if isinstance(result, Answer)]
    evaluate = _evaluate_rare if finds_rare_class(model) else _evaluate_open_set
    figures, folders = evaluate(model, samples, answers, args.report)

    if args.format == "json":
        _print_json(figures, folders, photos=len(answers), skipped=len(reader.skipped))
    else:
        _print_tables(figures, folders, samples)
    if n_seen := int(recognise_training_samples(model, samples.items).sum()):
        note(
            f"warning: {n_seen:,} of these {count(len(answers), samples.noun)} are the model's own "
            f"training {samples.noun}s, so the figures are better than they will be on new ones"
        )
    reader.report_skipped()


def _evaluate_open_set(
    model: Any, samples: Samples, answers: list[Answer], report: str | None
) -> Results:
    classes, unknown = list(map(str, model.classes_)), str(model.unknown_label_)
    y_true = metrics.mark_unknown(samples.labels, classes, unknown)
    y_pred = np.array([str(answer.label) for answer in answers])
    guesses = np.array([str(answer.best_guess) for answer in answers])
    scores = np.array([answer.score for answer in answers])
    if report is not None:
        reports.write_evaluation(
            report,
            y_true=samples.labels,
            y_pred=y_pred,
            best_guess=guesses,
            scores=scores,
            classes=classes,
            unknown_label=unknown,
            paths=samples.names if samples.rows is None else None,
        )
    flags = {"correct": y_pred == y_true, "rejected": y_pred == unknown}
    folders = by_label(samples.labels, {"known": classes}, **flags)
    return open_set_figures(y_true, y_pred, guesses, scores, unknown), folders


def _evaluate_rare(
    model: Any, samples: Samples, answers: list[Answer], report: str | None
) -> Results:
    rare_label = str(model.pos_label_)
    rare = np.array([label == rare_label for label in samples.labels])
    found = np.array([str(answer.label) == rare_label for answer in answers])
    scores = np.array([answer.score for answer in answers])
    if report is not None:
        reports.write_rare_evaluation(
            report,
            is_rare=rare,
            predicted_rare=found,
            scores=scores,
            rare_label=rare_label,
            paths=samples.names if samples.rows is None else None,
        )
    folders = by_label(samples.labels, {"rare": [rare_label]}, correct=found == rare)
    return rare_class_figures(rare, found, scores), folders


def _print_json(figures: dict[str, Figure], folders: list[dict[str, Any]], **counts: int) -> None:
    record: dict[str, Any] = dict(counts)
    for name, (value, interval) in figures.items():
        is_defined = not math.isnan(value)
        record[name] = value if is_defined else None
        record[f"{name}_interval"] = interval if is_defined else None
    print(json.dumps(record | {"folders": folders}))


def _print_tables(
    figures: dict[str, Figure], folders: list[dict[str, Any]], samples: Samples
) -> None:
    heading = f"{CONFIDENCE:.0%} interval"
    rows = [(f"{samples.noun.capitalize()}s", f"{len(samples.names):,}", heading)]
    for name in filter(figures.__contains__, _TITLES):
        value, interval = figures[name]
        rows.append((_TITLES[name].replace("photo", samples.noun), percent(value), _span(interval)))
    print_table(rows)
    print()
    header = [name.capitalize().replace("Photo", samples.noun.capitalize()) for name in folders[0]]
    header[0] = header[0] if samples.rows is None else "Label"
    lines = [
        [*map(_cell, row.values()), _span(wilson(row["correct"], row["photos"]))] for row in folders
    ]
    print_table([[*header, f"Correct, {heading}"], *lines])


def _span(interval: tuple[float, float]) -> str:
    return "" if math.isnan(interval[0]) else " to ".join(map(percent, interval))


def _cell(value: Any) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return percent(value) if isinstance(value, float) else value
