"""``dpm calibrate``: refit a model's threshold on new labelled photos."""

from argparse import Namespace

import dpm
from dpm.cli._console import count, note
from dpm.cli._models import (
    describe_threshold,
    folder_labels,
    load_model,
    threshold_options,
)
from dpm.cli._photos import PhotoReader, list_photos
from dpm.io import check_writable, printable


def run(args: Namespace) -> None:
    output = args.model if args.output is None else args.output
    model = load_model(args.model, args)
    check_writable(output)
    reader = PhotoReader(args)
    photos = reader.readable(list_photos(args.folder))
    model.calibrate(photos.paths, folder_labels(model, photos.labels), **threshold_options(args))
    dpm.save(model, output)

    classes = set(map(str, model.classes_))
    n_known = sum(label in classes for label in photos.labels)
    if not n_known:
        note("warning: no folder is named like a class, so every photo counted as unknown")
    used = f"{count(n_known, 'known photo')} and {len(photos.paths) - n_known:,} unknown"
    print(printable(f"Saved {output}: {describe_threshold(model)}, calibrated on {used}."))
    reader.report_skipped()
