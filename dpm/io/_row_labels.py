"""Read the labels of feature rows from a file of their own."""

import os
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpm.io._cells import GROUP_COLUMNS, LABEL_COLUMNS, label_in
from dpm.io._row_layout import name_column
from dpm.io._table import WHOLE_LINES, Record, Table, column_key
from dpm.io._text import from_csv_text, listing


class RowLabels(NamedTuple):
    """Parallel lists. A row without a label, a group or a name has "" there."""

    labels: list[str]
    groups: list[str] | None = None
    names: list[str] | None = None
    has_paths: bool = False


def is_npy(path: str | os.PathLike[str]) -> bool:
    """Whether a file is named like one of NumPy's."""
    return Path(path).suffix.lower() in (".npy", ".npz")


def load_npy(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Map a ``.npy`` file. Python objects are refused, since loading them can run code."""
    if Path(path).suffix.lower() == ".npz":
        raise ValueError(f"{path}: an archive of arrays; save each with numpy.save")
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        if "Python objects" in str(error):
            remedy = "save array.astype(float), or array.astype(str) for labels"
            raise ValueError(f"{path}: the array holds Python objects; {remedy}") from None
        raise ValueError(f"{path}: a damaged or incomplete .npy file ({error})") from None


def read_row_labels(
    path: str | os.PathLike[str], n_rows: int, column: str | None, may_lack_column: bool
) -> RowLabels:
    """Read an array, a table with a label column, or one label on each line."""
    if is_npy(path):
        return RowLabels(_from_array(path))
    table = Table(path)
    wanted = LABEL_COLUMNS if column is None else (column_key(column),)
    separators = [mark for mark in table.separators() if mark != " "]  # Labels have spaces in them.
    choices = [wanted, LABEL_COLUMNS] if may_lack_column else [wanted]
    for names, separator in product(choices, separators):
        for header in table.sample(separator):
            if len(header.cells) > 1 and any(column_key(name) in names for name in header.cells):
                return _from_table(table, separator, header, names)
    return RowLabels(_from_lines(table, n_rows, wanted))


def in_order_of(
    names: list[str] | None, n_rows: int, found: RowLabels, path: str | os.PathLike[str]
) -> RowLabels:
    """Match labels to rows by name if both files name them alike, and else by position.

    A row that is not listed gets no label.
    """
    if names is None and found.has_paths:  # Our own tables call a row without a name by its number.
        numbers = [str(number) for number in range(1, n_rows + 1)]
        names = numbers if set(found.names or ()) <= set(numbers) else None
    if names is None or found.names in (None, names) or set(names).isdisjoint(found.names or ()):
        if len(found.labels) != n_rows:
            raise ValueError(f"{path} has {len(found.labels):,} labels for {n_rows:,} rows")
        return found
    place = {name: n for n, name in enumerate(found.names or ())}
    if len(place) < len(found.labels) or len(set(names)) < n_rows:
        raise ValueError(f"{path}: some names occur twice, so labels cannot be matched to rows")
    if (strays := place.keys() - names) and not place.keys() >= set(names):
        raise ValueError(
            f"{path} lacks some rows and names others that don't exist, such as "
            f"{listing(sorted(strays))}; do the two files number the rows alike?"
        )

    def reordered(column: list[str]) -> list[str]:
        return [column[place[name]] if name in place else "" for name in names]

    return RowLabels(reordered(found.labels), found.groups and reordered(found.groups), names)


def _from_array(path: str | os.PathLike[str]) -> list[str]:
    array = load_npy(path)
    if array.ndim not in (1, 2) or array.size != len(array):
        raise ValueError(f"{path}: expected one label for each row, not shape {array.shape}")
    if array.dtype.kind == "f":
        return ["" if np.isnan(v) else str(v).removesuffix(".0") for v in array.ravel()]
    return [v.decode() if isinstance(v, bytes) else str(v) for v in array.ravel().tolist()]


def _from_table(table: Table, separator: str, header: Record, wanted: tuple[str, ...]) -> RowLabels:
    label = table.find_column(header, wanted)
    assert label is not None
    is_ours = "best_guess" in header.cells
    group = None if is_ours else table.find_column(header, GROUP_COLUMNS)
    name = name_column(header, [n for n in range(len(header.cells)) if n != label])
    records = list(table.body(separator, header))
    return RowLabels(
        [label_in(table, record, label, is_ours) for record in records],
        None if group is None else [record.cell(group) for record in records],
        None if name is None else [from_csv_text(record.cell(name)) for record in records],
        has_paths=name is not None and column_key(header.cells[name]) == "path",
    )


def _from_lines(table: Table, n_rows: int, wanted: tuple[str, ...]) -> list[str]:
    labels = [label_in(table, record, 0) for record in table.records(WHOLE_LINES)]
    if len(set(labels)) == len(labels) > 2 and all(set(text) & set(",;\t|") for text in labels):
        raise table.error(f"of several columns, none is named {wanted[0]!r}: {labels[0]!r}")
    # Lines above the labels are a title and a header only if no row has them as its label.
    extra = max(len(labels) - n_rows, 0)
    above, below = labels[:extra], labels[extra:]
    if above and set(above).isdisjoint(below) and (extra == 1 or column_key(above[-1]) in wanted):
        return below
    return (
        labels[1:] if column_key(labels[0]) == wanted[0] and labels[0] not in labels[1:] else labels
    )
