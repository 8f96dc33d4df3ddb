"""``dpm train``: a new open-set model, a rare-class model, or more classes for an old one."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from typing import Any

import dpm
from dpm._support.labels import spelling_key
from dpm.cli._console import count, note, print_quality
from dpm.cli._models import as_new_class, editor_of, labels_to_teach, load_model, threshold_options
from dpm.cli._output import check_output
from dpm.cli._reader import Reader
from dpm.cli._samples import Samples, read_labelled, source_of
from dpm.io import printable
from dpm.photos import RowEditor, features_on, name_columns

_FEWEST_SAMPLES = 3


def run(args: Namespace) -> None:
    output = args.update if args.output is None else args.output
    check_output(output, args.folder, args.labels)
    reader = Reader(args)
    if args.update is not None:
        model, summary = _update(args, reader)
    elif args.rare is not None:
        model, summary = _train_rare(args, reader)
    else:
        model, summary = _train_open_set(args, reader)
    dpm.save(model, output)
    print(printable(f"Saved {output}: {summary}."))
    print_quality(model)
    reader.report_skipped()


def _train_open_set(args: Namespace, reader: Reader) -> tuple[Any, str]:
    unknown_label = "unknown" if args.unknown_label is None else args.unknown_label
    known, unknown = _split_off_unknown(args, reader, read_labelled(args), unknown_label, ())
    _require_enough(known.labels, known.noun, args)
    if unknown.labels:
        _require_enough(unknown.labels, known.noun, args)
    options = threshold_options(args) | _pipeline_options(args, known, "dense")
    options.update(rule=args.rule or "auto", unknown_label=args.unknown_label)
    strangers = unknown.items if unknown.labels else None
    model: Any
    if known.rows is None:
        model = dpm.ImageClassifier(**options, keep_vectors=args.keep_vectors)
    else:
        model = dpm.OpenSetClassifier(**options)
    model.fit(known.items, known.labels, groups=known.groups, X_unknown=strangers)
    if known.rows is not None and args.keep_vectors:
        RowEditor(model).keep(known.rows, known.labels, known.groups, strangers)
    name_columns(model, known.columns)
    used = count(len(known.labels) + len(unknown.labels), known.noun)
    return model, f"{count(len(model.classes_), 'class')} from {used}"


def _train_rare(args: Namespace, reader: Reader) -> tuple[Any, str]:
    samples = read_labelled(args)
    _require_label(args.rare, samples, args)
    samples = reader.readable(samples)
    other = f"not {args.rare}"
    labels = [label if label == args.rare else other for label in samples.labels]
    if other not in labels:
        raise ValueError(f"{source_of(args)}: --rare needs other classes beside {args.rare!r}")
    _require_label(args.rare, samples, args)  # Its photos may all have been unreadable.
    _require_enough(labels, samples.noun, args)
    kind = dpm.RareImageClassifier if samples.rows is None else dpm.RareClassEnsemble
    model = kind(**_pipeline_options(args, samples, "scene"), pos_label=args.rare)
    model.fit(samples.items, labels, groups=samples.groups)
    name_columns(model, samples.columns)
    rare = count(labels.count(args.rare), samples.noun)
    return model, f"{rare} of {args.rare} against {labels.count(other):,} of anything else"


def _update(args: Namespace, reader: Reader) -> tuple[Any, str]:
    model = load_model(args.update, args)
    editor = editor_of(model, args.update)
    samples = read_labelled(args, model)
    unknown_label = str(model.unknown_label_)
    known, unknown = _split_off_unknown(args, reader, samples, unknown_label, model.classes_)
    labels, old_classes = labels_to_teach(model, known.labels).tolist(), model.classes_.tolist()
    if new_labels := [label for label in labels if label not in old_classes]:
        _require_enough(new_labels, known.noun, args)
    if "-1" in new_labels:  # The label for rejected samples, until numbered classes became text.
        note(f'warning: "-1" becomes a class. For "none of these", write {unknown_label!r}')
    labels = [label if label in old_classes else as_new_class(model, label) for label in labels]
    if any(isinstance(label, str) for label in labels) and not isinstance(old_classes[0], str):
        editor.rename_classes({name: str(name) for name in old_classes})  # All text or all numbers.
        labels = list(map(str, labels))
    if threshold := threshold_options(args):
        # Not through set_params, which would ask the old, smaller model to meet them.
        vars(model).update(false_reject_rate=None, unknown_share=None, per_class=False)
        vars(model).update(threshold)
    editor.add_classes(known.items, labels, known.groups, unknown.items if unknown.labels else None)
    classes = count(len(model.classes_), "class")
    added = count(len(known.labels) + len(unknown.labels), known.noun)
    return model, f"{classes}, {len(set(new_labels))} of them new, after reading {added}"


def _split_off_unknown(
    args: Namespace, reader: Reader, samples: Samples, unknown_label: str, classes: Iterable[Any]
) -> tuple[Samples, Samples]:
    """The readable samples of the classes, and those that show "none of these"."""
    if args.unknown_folder is not None:
        _require_label(args.unknown_folder, samples, args)
    none_of_these = {args.unknown_folder}
    others = set(samples.labels) - none_of_these - set(map(str, classes))
    if args.labels is not None or args.label_column is not None:
        for label in sorted(others):
            if spelling_key(label) == spelling_key(unknown_label):
                none_of_these.add(label)
                marked = count(samples.labels.count(label), samples.noun)
                note(f'learning the {marked} labelled {label!r} as "none of these"')
    elif unknown_label in others:
        remedy = "rename it" if args.update else "choose another label with --unknown-label"
        raise ValueError(
            f"{args.folder} has a folder named {unknown_label!r}, the label for rejected "
            f'photos. Pass it to --unknown-folder if it shows "none of these", or else {remedy}'
        )
    samples = reader.readable(samples)
    is_unknown = [label in none_of_these for label in samples.labels]
    return samples.where([not unknown for unknown in is_unknown]), samples.where(is_unknown)


def _pipeline_options(args: Namespace, samples: Samples, default_preset: str) -> dict[str, Any]:
    options = {"n_jobs": args.jobs, "random_state": args.seed or 0}
    if samples.rows is None:
        preset = args.preset or default_preset
        features = features_on(preset, args.device)
        return options | {"preset": preset, "mirror": args.mirror, "features": features}
    if args.preset or args.mirror:
        raise ValueError("--preset and --mirror are for photos, and these are rows")
    return options


def _require_label(name: str, samples: Samples, args: Namespace) -> None:
    if name not in samples.labels:
        present = ", ".join(sorted(set(samples.labels)))
        raise ValueError(
            f"{source_of(args)} has no {samples.noun}s labelled {name!r}; it has: {present}"
        )


def _require_enough(labels: list[str], noun: str, args: Namespace) -> None:
    if not labels:
        raise ValueError(f"{source_of(args)} has no {noun}s of any class")
    sizes = Counter(labels)
    if small := [f"{name!r} has {n}" for name, n in sizes.items() if n < _FEWEST_SAMPLES]:
        more = f", and so on for {len(small) - 10:,} more" if len(small) > 10 else ""
        raise ValueError(
            f"{source_of(args)}: a class needs at least {_FEWEST_SAMPLES} {noun}s, "
            f"but {', '.join(small[:10])}{more}"
        )
