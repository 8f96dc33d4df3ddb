"""``dpm predict``: one row for each photo."""

import csv
import errno
import json
import math
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from dpm._support.progress import show_progress
from dpm.cli._models import load_with_threshold
from dpm.cli._photos import PhotoReader
from dpm.io import ImageError, SortedCopies, csv_text, find_images
from dpm.photos import Answer

_COLUMNS = ("path", "label", "best_guess", "score", "p_value", "error")

Row = dict[str, Any]


def run(args: Namespace) -> None:
    model = load_with_threshold(args.model, args)
    if not any(map(os.path.lexists, args.paths)):
        raise FileNotFoundError(errno.ENOENT, "no such file or folder", args.paths[0])
    paths = [photo for path in args.paths for photo in find_images(path)]
    if not paths:
        raise ValueError(f"no images in {', '.join(args.paths)}")
    copies = None if args.copy_to is None else SortedCopies(args.copy_to)

    top_k = min(args.top_k or 0, len(model.classes_))
    ranks = range(1, top_k + 1)
    columns = [*_COLUMNS, *(f"{name}_{n}" for n in ranks for name in ("guess", "class_score"))]
    write = _write_json if args.format == "json" else _start_csv(columns)

    reader = PhotoReader(args)
    with show_progress(not sys.stdout.isatty()):  # On a terminal the rows show the progress.
        for result, path in zip(reader.answers(model, paths), paths, strict=True):
            if copies is not None and isinstance(result, Answer):
                copies.add(path, result.label)
            write(dict(zip(columns, [path, *_cells(result, top_k)], strict=True)))
            sys.stdout.flush()
    reader.report_skipped()


def _cells(result: Answer | ImageError, top_k: int) -> list[Any]:
    if isinstance(result, ImageError):
        return [None, None, None, None, result.reason, *[None, None] * top_k]
    ranking = [cell for guess in result.ranking(top_k) for cell in guess]
    return [result.label, result.best_guess, result.score, result.p_value, None, *ranking]


def _start_csv(columns: list[str]) -> Callable[[Row], None]:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    return lambda row: writer.writerow(map(_csv_cell, row.values()))


def _csv_cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else csv_text(value)


def _write_json(row: Row) -> None:
    # JSON has no infinity. Its escapes keep every name exact and harmless.
    infinite = [k for k, v in row.items() if isinstance(v, float) and not math.isfinite(v)]
    print(json.dumps(row | dict.fromkeys(infinite)))
