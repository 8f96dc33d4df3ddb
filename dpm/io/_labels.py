"""Read photos' labels from a table."""

# Paths stay strings, because pathlib would respell what the user typed.
# ruff: noqa: PTH100, PTH112, PTH120

import errno
import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from dpm.io._formats import IMAGE_SUFFIXES
from dpm.io._locate import Locator
from dpm.io._table import Record, Table, column_key, is_comment, usual_width
from dpm.io._text import from_csv_text, listing

# In each, the documented name comes first. They are compared by `column_key`.
PATH_COLUMNS = (
    *("path", "filepath", "imagepath", "imgpath", "file", "filename", "fname"),
    *("image", "imagename", "imagefile", "img", "photo", "picture"),
)
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "target")
GROUP_COLUMNS = ("group",)
_ID_COLUMNS = ("imageid", "id", "name")

_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NULL!|NUM!)")
_SAVETXT_NUMBER = re.compile(r"-?\d\.\d{18}e[+-]\d+")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0*)?")


class LabelTable(NamedTuple):
    """Parallel lists with one entry for each photo. Photos of one group are near copies."""

    paths: list[str]
    labels: list[str]
    groups: list[str] | None


class _Columns(NamedTuple):
    path: int
    label: int
    group: int | None = None
    is_ours: bool = False


def read_labels(
    path: str | os.PathLike[str], *, root: str | os.PathLike[str] | None = None
) -> tuple[list[str], list[str]]:
    """Read photos' paths and labels from a CSV table with the columns ``path`` and ``label``.

    Parameters
    ----------
    path : path
        The table. Other columns are ignored. Rows without a label are left out, with a warning.
    root : path, optional
        The folder from which relative paths start. By default the table's own.

    Returns
    -------
    paths : list of str
        In the order of the table.
    labels : list of str
        A label such as ``007`` stays text.
    """
    photos, complaint = _read(Table(path), root)
    if complaint:
        warnings.warn(complaint, stacklevel=2)
    return photos.paths, photos.labels


def read_label_table(
    path: str | os.PathLike[str], *, root: str | os.PathLike[str] | None = None
) -> LabelTable:
    """Like `read_labels`, with the ``group`` column. It is an error if no photo is found."""
    photos, complaint = _read(Table(path), root)
    if complaint:
        raise ValueError(complaint)
    return photos


def label_in(table: Table, record: Record, column: int, is_ours: bool = False) -> str:
    """The label in a cell, or "" if it has none."""
    text = record.cell(column)
    if "\n" in text or "\r" in text:
        raise table.error("a label runs over several lines", record.line)
    if _SAVETXT_NUMBER.fullmatch(text):
        return repr(float(text)).removesuffix(".0")
    return "" if _SPREADSHEET_ERROR.fullmatch(text) else from_csv_text(text, white_space=is_ours)


def warn_of_left_out(table: Table, lines: list[int], lacking: str) -> None:
    """Say which rows are not used."""
    if lines:
        message = f"leaving out {len(lines):,} row(s) without {lacking}: line {listing(lines)}"
        warnings.warn(f"{table.path}: {message}", stacklevel=2)


def warn_of_near_names(source: str, labels: Iterable[str]) -> None:
    """Point out classes that are probably one class, typed in two ways."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        spellings[number[1] if (number := _WHOLE_NUMBER.fullmatch(key)) else key].append(label)
    if alike := [" and ".join(map(ascii, names)) for names in spellings.values() if names[1:]]:
        warnings.warn(
            f"{source}: {'; '.join(alike[:3])} count as different classes; "
            "if they are one, spell them alike",
            stacklevel=2,
        )


def _read(table: Table, root: str | os.PathLike[str] | None) -> tuple[LabelTable, str | None]:
    """Return the photos, and what to say if none of them exists."""
    base = os.path.dirname(table.path) if root is None else os.fspath(root)
    if root is not None and not os.path.isdir(base or os.curdir):
        raise FileNotFoundError(errno.ENOENT, "no such folder", base)
    columns, records = _find_layout(table)
    locator = Locator(base)
    photos: dict[str, tuple[Record, str, str]] = {}
    incomplete = []
    for record in records:
        label = label_in(table, record, columns.label, columns.is_ours)
        if not label or not record.cell(columns.path):
            incomplete.append(record.line)
            continue
        path = locator.locate(record.cells[columns.path])
        first, _, first_label = photos.setdefault(os.path.abspath(path), (record, path, label))
        if label != first_label:
            raise table.error(
                f"{path} is labelled {label!r} here, but {first_label!r} on line {first.line}",
                record.line,
            )
    if not photos:
        raise table.error("no row has both a path and a label")
    warn_of_left_out(table, incomplete, "a path or a label")

    kept, paths, labels = (list(column) for column in zip(*photos.values(), strict=True))
    warn_of_near_names(table.path, labels)
    groups = None
    if columns.group is not None:
        groups = [record.cell(columns.group) or path for record, path, _ in photos.values()]
    found_any = any(map(os.path.lexists, paths))
    complaint = None if found_any else _none_found(table, base, kept[0].cells[columns.path])
    return LabelTable(paths, labels, groups), complaint


def _find_layout(table: Table) -> tuple[_Columns, Iterator[Record]]:
    separators = table.separators()
    for separator in separators:
        for record in table.sample(separator):
            if columns := _named_columns(table, record):
                return columns, table.body(separator, record)

    # Without a header, only a table of two columns is beyond doubt.
    sample = [record for record in table.sample(separators[0]) if not is_comment(record)]
    first = sample[0] if sample else Record(0, [])
    is_photo = [PurePath(cell.strip()).suffix.lower() in IMAGE_SUFFIXES for cell in first.cells]
    if sorted(is_photo) == [False, True]:
        columns = _Columns(path=is_photo.index(True), label=is_photo.index(False))
        return columns, table.body(separators[0], Record(0, ["path", "label"]))
    width = usual_width(sample or [first])
    header = next((record for record in sample if len(record.cells) == width), first)
    raise table.error(
        f"expected a header that names the columns 'path' and 'label', not {listing(header.cells)}"
    )


def _named_columns(table: Table, header: Record) -> _Columns | None:
    keys = set(map(column_key, header.cells))
    if keys.isdisjoint(LABEL_COLUMNS):
        return None
    path_names = next((n for n in (PATH_COLUMNS, _ID_COLUMNS) if not keys.isdisjoint(n)), ())
    path, label = (table.find_column(header, names) for names in (path_names, LABEL_COLUMNS))
    if path is None or label is None:
        return None
    is_ours = "bestguess" in keys  # In our answers, a group is a proposed class.
    group = None if is_ours else table.find_column(header, GROUP_COLUMNS)
    return _Columns(path, label, group, is_ours)


def _none_found(table: Table, base: str, first_cell: str) -> str:
    start = f"{table.path}: none of its photos exists; the first is {first_cell.strip()!r}"
    if re.match(r"\s*(https?|s3|gs)://", first_cell):
        return f"{start}. Download the photos, and list their paths"
    if os.path.lexists(Locator("").locate(first_cell)):
        remedy = "but these start from the working folder: give . as the photos' folder"
    else:
        remedy = "unless you give the photos' folder"
    return f"{start}. Relative paths start from {os.path.abspath(base)}, {remedy}"
