"""Messages on standard error, and tables on standard output."""

import math
import re
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from dpm.io import printable

# The library's advice names its parameters, where a command's user needs the option.
_PARAMETER = re.compile(
    r"(?<![\w/.'-])(false_reject_rate|false_discovery_rate|unknown_share|unknown_label|per_class"
    r"|keep_vectors|classes_from|rule(?==))"
    r"(?![\w/'-])(=True|=)?"
)
_QUOTED_VALUE = re.compile(r'(?<=--classes-from )"(\w+)"')


def note(message: str) -> None:
    """Print one line on standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(f"dpm: {printable(message)}", file=sys.stderr)


def describe_error(error: Exception) -> str:
    """Say why the command failed, without a traceback."""
    message = str(error)
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        message = "out of memory; try fewer --jobs, or a lower DPM_MEMORY_MB"
    return _with_option_names(message)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, as a line of text with no source location."""
    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"warning: {_with_option_names(str(message))}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        # The commands have matched a table's columns by name before they hand over bare rows.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield


def print_table(
    rows: Iterable[Sequence[object]], *, numbers: bool = True, file: TextIO | None = None
) -> None:
    """Print aligned columns; if they hold `numbers`, all but the first align on the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - _width(cell))
            padded.append(gap + cell if numbers and column else cell + gap)
        print("  ".join(padded).rstrip(), file=file)


def print_quality(model: Any) -> None:
    """Say what to expect of a model, if it knows."""
    if (quality := getattr(model, "quality_", None)) is not None:
        print("", *map(printable, _with_option_names(str(quality)).splitlines()), sep="\n")


def percent(share: float) -> str:
    """Format a share; NaN means that there was nothing to count."""
    return "-" if math.isnan(share) else f"{share:.1%}"


def count(number: int, noun: str) -> str:
    """Return "1 photo", "2 photos" or "3 classes"."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def _with_option_names(message: str) -> str:
    def option(match: re.Match[str]) -> str:
        return "--" + match[1].replace("_", "-") + (" " if match[2] == "=" else "")

    return _QUOTED_VALUE.sub(r"\1", _PARAMETER.sub(option, message))


def _width(text: str) -> int:
    """Count terminal columns: two for an East Asian character, none for an accent."""
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)
