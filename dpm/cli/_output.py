"""Rows of results on standard output, as CSV or JSON Lines."""

import csv
import json
import math
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dpm.io import ImageError, check_writable, csv_text
from dpm.photos import Answer


class RowWriter:
    """Writes the header at once, and each row as soon as it is given."""

    def __init__(self, columns: Sequence[str], form: str) -> None:
        self._columns = columns
        self._csv = csv.writer(sys.stdout, lineterminator="\n") if form == "csv" else None
        if self._csv is not None:
            self._csv.writerow(columns)

    def write(self, cells: Sequence[Any]) -> None:
        if self._csv is not None:
            self._csv.writerow(map(_csv_cell, cells))
        else:  # JSON's escapes keep every name exact and harmless.
            print(json.dumps(dict(zip(self._columns, map(_json_cell, cells), strict=True))))
        sys.stdout.flush()


class AnswerWriter:
    """The columns of ``dpm predict``, and any `extra` ones after them."""

    def __init__(self, args: Namespace, n_classes: int, extra: Sequence[str] = ()) -> None:
        self._top_k = min(args.top_k or 0, n_classes)
        ranks = range(1, self._top_k + 1)
        columns = ["path", "label", "best_guess", "score", "p_value", "error"]
        columns += [f"{name}_{rank}" for rank in ranks for name in ("guess", "class_score")]
        self._rows = RowWriter([*columns, *extra], args.format)

    def write(self, name: str, result: Answer | ImageError, *extra: Any) -> None:
        cells: list[Any]
        if isinstance(result, ImageError):
            cells = [None, None, None, None, result.reason, *[None, None] * self._top_k]
        else:
            ranking = [cell for guess in result.ranking(self._top_k) for cell in guess]
            cells = [result.label, result.best_guess, result.score, result.p_value, None, *ranking]
        self._rows.write([name, *cells, *extra])


def check_output(path: str, *inputs: str | None) -> None:
    """Refuse a file that cannot be written, or that would take the place of one of the `inputs`."""
    check_writable(path)
    given = [Path(name) for name in inputs if name is not None]
    if Path(path).exists() and any(file.exists() and file.samefile(path) for file in given):
        raise ValueError(f"{path} is read by this command and would be lost; write another file")


def _csv_cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else csv_text(value)


def _json_cell(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
