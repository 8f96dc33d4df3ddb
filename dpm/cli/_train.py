"""``dpm train``: a new open-set model, a rare-class model, or more classes for an old one."""

from argparse import Namespace
from collections import Counter
from typing import Any

import dpm
from dpm.cli._console import count
from dpm.cli._models import folder_labels, load_model, threshold_options
from dpm.cli._photos import LabelledPhotos, PhotoReader, list_photos
from dpm.io import check_writable, printable

_FEWEST_PHOTOS = 3


def run(args: Namespace) -> None:
    output = args.update if args.output is None else args.output
    check_writable(output)
    reader = PhotoReader(args)
    if args.update is not None:
        model, summary = _update(args, reader)
    elif args.rare is not None:
        model, summary = _train_rare(args, reader)
    else:
        model, summary = _train_open_set(args, reader)
    dpm.save(model, output)
    print(printable(f"Saved {output}: {summary}."))
    reader.report_skipped()


def _train_open_set(args: Namespace, reader: PhotoReader) -> tuple[Any, str]:
    unknown_label = "unknown" if args.unknown_label is None else args.unknown_label
    known, unknown = _read_known_and_unknown(args, reader, unknown_label)
    _require_enough(known.labels, args.folder)
    model = dpm.ImageClassifier(
        **_pipeline_options(args, default_preset="dense"),
        **threshold_options(args),
        rule=args.rule or "auto",
        unknown_label=args.unknown_label,
        mirror=args.mirror,
        keep_vectors=args.keep_vectors,
    )
    groups = known.groups if args.group_by else None
    model.fit(known.paths, known.labels, groups=groups, X_unknown=unknown.paths or None)
    classes = count(len(model.classes_), "class")
    return model, f"{classes} from {count(len(known.paths) + len(unknown.paths), 'photo')}"


def _train_rare(args: Namespace, reader: PhotoReader) -> tuple[Any, str]:
    photos = list_photos(args.folder)
    _require_folder(args.rare, photos, args.folder)
    photos = reader.readable(photos)
    other = f"not {args.rare}"
    labels = [label if label == args.rare else other for label in photos.labels]
    if other not in labels:
        raise ValueError(f"{args.folder}: --rare needs other folders beside {args.rare!r}")
    _require_folder(args.rare, photos, args.folder)  # Its photos may all have been unreadable.
    _require_enough(labels, args.folder)
    model = dpm.RareImageClassifier(
        **_pipeline_options(args, default_preset="scene"), mirror=args.mirror, pos_label=args.rare
    )
    model.fit(photos.paths, labels, groups=photos.groups if args.group_by else None)
    rare = count(labels.count(args.rare), "photo")
    return model, f"{rare} of {args.rare} against {labels.count(other):,} of anything else"


def _update(args: Namespace, reader: PhotoReader) -> tuple[Any, str]:
    model = load_model(args.update, args)
    if model.examples_ is None or model.examples_.vectors is None:
        raise ValueError(f"{args.update} cannot grow: it was trained without --keep-vectors")
    photos, unknown = _read_known_and_unknown(args, reader, str(model.unknown_label_))
    if not photos.paths:
        raise ValueError(f"{args.folder} has no photos of any class")
    old_classes = set(map(str, model.classes_))
    if new_labels := [label for label in photos.labels if label not in old_classes]:
        _require_enough(new_labels, args.folder)
    groups = photos.groups if args.group_by else None
    if threshold := threshold_options(args):
        model.set_params(false_reject_rate=None, unknown_share=None, per_class=False)
        model.set_params(**threshold)
    model.add_classes(
        photos.paths, folder_labels(model, photos.labels), groups, unknown.paths or None
    )
    classes = count(len(model.classes_), "class")
    added = count(len(photos.paths) + len(unknown.paths), "photo")
    return model, f"{classes}, {len(set(new_labels))} of them new, after reading {added}"


def _read_known_and_unknown(
    args: Namespace, reader: PhotoReader, unknown_label: str
) -> tuple[LabelledPhotos, LabelledPhotos]:
    photos = list_photos(args.folder)
    if args.unknown_folder is not None:
        _require_folder(args.unknown_folder, photos, args.folder)
    if unknown_label in photos.labels and unknown_label != args.unknown_folder:
        raise ValueError(
            f"{args.folder} has a folder named {unknown_label!r}, the label for rejected photos. "
            'Pass it to --unknown-folder if it shows "none of these", or else choose another '
            "label with --unknown-label"
        )
    photos = reader.readable(photos)
    unknown = photos.where([label == args.unknown_folder for label in photos.labels])
    if unknown.paths:
        _require_enough(unknown.labels, args.folder)
    return photos.where([label != args.unknown_folder for label in photos.labels]), unknown


def _pipeline_options(args: Namespace, default_preset: str) -> dict[str, Any]:
    preset = args.preset or default_preset
    options = {"preset": preset, "n_jobs": args.jobs, "random_state": args.seed or 0}
    if preset == "dinov2" and args.device is not None:
        options["features"] = dpm.features.PretrainedEmbedding(device=args.device)
    return options


def _require_folder(name: str, photos: LabelledPhotos, root: str) -> None:
    if name not in photos.labels:
        present = ", ".join(sorted(set(photos.labels)))
        raise ValueError(f"{root} has no folder of photos named {name!r}; it has: {present}")


def _require_enough(labels: list[str], root: str) -> None:
    if not labels:
        raise ValueError(f"{root} has no photos of any class")
    if small := [f"{name!r} has {n}" for name, n in Counter(labels).items() if n < _FEWEST_PHOTOS]:
        raise ValueError(
            f"{root}: a class needs at least {_FEWEST_PHOTOS} photos, but {', '.join(small)}"
        )
