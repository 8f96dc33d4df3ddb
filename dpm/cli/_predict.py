"""``dpm predict``: one row for each photo."""

import sys
from argparse import Namespace
from contextlib import nullcontext

from dpm._support.progress import show_progress
from dpm.cli._models import load_with_threshold
from dpm.cli._output import AnswerWriter
from dpm.cli._reader import Reader
from dpm.cli._samples import read_unlabelled
from dpm.io import SortedCopies
from dpm.photos import Answer


def run(args: Namespace) -> None:
    model = load_with_threshold(args.model, args)
    samples, reader = read_unlabelled(args, model), Reader(args)
    with (
        nullcontext() if args.copy_to is None else SortedCopies(args.copy_to) as copies,
        show_progress(not sys.stdout.isatty()),  # On a terminal the rows show the progress.
    ):
        output = AnswerWriter(args, len(model.classes_))
        for result, name in zip(reader.answers(model, samples), samples.names, strict=True):
            if copies is not None and isinstance(result, Answer):
                copies.add(name, result.label)
            output.write(name, result)
    reader.report_skipped()
