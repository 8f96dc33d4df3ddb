"""``dpm calibrate``: refit a model's threshold on new labelled photos."""

from argparse import Namespace

import dpm
from dpm._support.labels import label_indices
from dpm.cli._console import count, note
from dpm.cli._models import (
    describe_threshold,
    labels_to_teach,
    load_model,
    threshold_options,
)
from dpm.cli._output import check_output
from dpm.cli._reader import Reader
from dpm.cli._samples import read_labelled
from dpm.io import printable
from dpm.photos import recognise_training_samples


def run(args: Namespace) -> None:
    output = args.model if args.output is None else args.output
    model = load_model(args.model, args)
    check_output(output, args.folder, args.labels)
    reader = Reader(args)
    samples = reader.readable(read_labelled(args, model))
    labels = labels_to_teach(model, samples.labels)
    is_new = ~recognise_training_samples(model, samples.items)
    if not is_new.any():
        raise ValueError(
            f"these are the model's own training {samples.noun}s, and a threshold set on them "
            "would reject most new ones; calibrate on others"
        )
    model.calibrate(samples.items, labels, **threshold_options(args))
    dpm.save(model, output)

    is_known = label_indices(model.classes_, labels) >= 0
    if not is_known.any():
        note(f"warning: no label is one of the classes, so every {samples.noun} counted as unknown")
    n_known, n_unknown = int((is_new & is_known).sum()), int((is_new & ~is_known).sum())
    used = f"{count(n_known, f'known {samples.noun}')} and {n_unknown:,} unknown"
    print(printable(f"Saved {output}: {describe_threshold(model)}, calibrated on {used}."))
    reader.report_skipped()
