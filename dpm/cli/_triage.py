"""``dpm triage``: decide a whole batch together, and propose new classes."""

import os
import sys
from argparse import Namespace
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from dpm import Triage, reports
from dpm.cli._console import count, note, print_table
from dpm.cli._models import is_editable, load_with_threshold
from dpm.cli._output import AnswerWriter
from dpm.cli._reader import Reader
from dpm.cli._samples import Samples, read_unlabelled
from dpm.io import SortedCopies, printable
from dpm.open_set import check_can_triage
from dpm.photos import TrainingMap, find_files, split_answers

_NEIGHBOURS_SHOWN = 5
_MOST_LINES = 30
_NEARLY_ALL = 0.75


def run(args: Namespace) -> None:
    model = load_with_threshold(args.model, args)
    classifier = getattr(model, "classifier_", model)
    check_can_triage(classifier, None, args.false_discovery_rate)
    samples, reader = read_unlabelled(args, model), Reader(args)
    if args.unknown_share is not None:
        note("warning: triage finds the share of strangers itself, so --unknown-share is not used")
    if args.training_photos is not None and not Path(args.training_photos).is_dir():
        raise NotADirectoryError(f"{args.training_photos}: no such folder")
    if args.output is not None:
        if samples.rows is not None and len(args.paths) > 1:
            raise ValueError("the page's decisions can name the rows of one file only; give one")
        if samples.rows is not None and len(set(samples.names)) < len(samples.names):
            name = Counter(samples.names).most_common(1)[0][0]
            raise ValueError(
                f"{args.paths[0]}: several rows are named {name!r}, so the page's decisions could "
                "not be matched to them. Give each row a name of its own"
            )
        reports.check_review_folder(args.output)

    with nullcontext() if args.copy_to is None else SortedCopies(args.copy_to) as copies:
        vectors, errors = reader.vectors(model, samples)
        batch = samples.where([error is None for error in errors])
        result = classifier.triage(
            vectors, false_discovery_rate=args.false_discovery_rate, groups=batch.groups
        )
        page = None
        if args.output is not None:  # First, since the reader of the rows may leave early.
            page = _write_page(args, model, batch, vectors, result, reader)
        output = AnswerWriter(args, len(model.classes_), extra=["group"])
        answers = zip(split_answers(result, model.classes_), result.group.tolist(), strict=True)
        for name, error in zip(samples.names, errors, strict=True):
            if error is not None:
                output.write(name, error, None)
                continue
            answer, group = next(answers)
            if copies is not None:
                copies.add(name, answer.label, group)
            output.write(name, answer, group)
    print_summary(result, model, batch.noun, sys.stderr)
    if page is not None:
        print(f"\nTo check and correct these answers, open {printable(page)}", file=sys.stderr)
    reader.report_skipped()


def print_summary(result: Triage, model: Any, noun: str, file: Any) -> None:
    """Say where the batch went, how much of it is strange, and which groups are proposed."""
    sizes, total = Counter(result.label.tolist()), len(result.label)
    n_rejected = sizes.pop(model.unknown_label_, 0)
    lines = [*_abridged(sizes.most_common(), "classes"), (model.unknown_label_, n_rejected)]
    print(f"\nDecided {count(total, noun)} together:\n", file=file)
    print_table([(f"  {label}", f"{size:,}") for label, size in lines], file=file)

    share, (low, high) = result.unknown_share, result.unknown_share_interval
    n_strange = round(share * total)
    verb = "is a stranger" if n_strange == 1 else "are strangers"
    print(
        f"\nAbout {n_strange:,} of them ({share:.0%}) {verb}: "
        f"probably between {low:.0%} and {high:.0%}.",
        file=file,
    )
    if low > _NEARLY_ALL:
        print(
            f"If you expected more {noun}s of the known classes, they may have been taken in "
            "another way than the training ones. Check the groups, and teach the model some.",
            file=file,
        )
    if n_rejected < total:
        print(f"About {result.accepted_error:.0%} of the accepted answers are wrong.", file=file)
    groups = np.bincount(result.group[result.group >= 0]).tolist()
    if not groups:
        print("No new class is proposed.", file=file)
        return
    print(f"\nGroups of rejected {noun}s that may be new classes:\n", file=file)
    lines = _abridged([(f"group {number}", size) for number, size in enumerate(groups)], "groups")
    lines += [("in no group", loners)] if (loners := n_rejected - sum(groups)) else []
    print_table([(f"  {title}", f"{size:,}") for title, size in lines], file=file)


def _abridged(lines: list[tuple[Any, int]], plural: str) -> list[tuple[Any, int]]:
    rest = lines[_MOST_LINES:]
    more = [(f"{len(rest):,} other {plural}", sum(size for _, size in rest))] if rest else []
    return lines[:_MOST_LINES] + more


def _write_page(
    args: Namespace,
    model: Any,
    batch: Samples,
    vectors: np.ndarray,
    result: Triage,
    reader: Reader,
) -> Path:
    training = TrainingMap.of(
        getattr(model, "classifier_", model), getattr(model, "examples_", None)
    )
    points, names = training.place(vectors), training.names.tolist()
    batch_files, training_files, source = None, None, args.paths[:1]
    if batch.rows is None:
        place = args.training_photos or Path(args.model).absolute().parent
        batch_files, training_files = batch.names, find_files(names, training.keys.tolist(), place)
        source = []
        if not any(training_files):
            note("the page names the training photos; to show them too, give --training-photos DIR")
    update = [*map(os.path.abspath, source), "--update", os.path.abspath(args.model)]  # noqa: PTH100
    update += [] if batch.groups is None or batch.rows is not None else ["--group-by", "subfolder"]
    return reports.write_triage_review(
        args.output,
        reports.Samples(batch.names, result.label.tolist(), batch_files, points),
        result,
        classes=model.classes_.tolist(),
        unknown_label=model.unknown_label_,
        examples=reports.Samples(names, training.labels.tolist(), training_files, training.points),
        nearest=reports.Nearest(*training.nearest(points, _NEIGHBOURS_SHOWN)),
        train_arguments=update if is_editable(model) else None,
        skipped=reader.skipped,
        n_jobs=args.jobs,
    )
