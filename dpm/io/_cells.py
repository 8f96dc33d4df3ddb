"""What all tables of labels share: the columns' names, and the reading of a label."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable

from dpm.io._table import Record, Table
from dpm.io._text import from_csv_text, listing

# In each tuple of names the usual one comes first. They are compared by `column_key`.
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "target")
GROUP_COLUMNS = ("group",)
PATH_COLUMNS = (  # From the surest kind to the vaguest.
    ("path", "filepath", "imagepath", "imgpath"),
    ("filename", "file", "fname", "image", "imagename", "img", "photo", "picture"),
    ("imageid", "id", "name"),
)

_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NULL!|NUM!)")
_SAVETXT_NUMBER = re.compile(r"-?\d\.\d{18}e[+-]\d+")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0*)?")


def label_in(table: Table, record: Record, column: int, is_ours: bool = False) -> str:
    """The label in a cell, or "" if it has none."""
    text = record.cell(column)
    if "\n" in text or "\r" in text:
        raise table.error("a label runs over several lines", record.line)
    if _SAVETXT_NUMBER.fullmatch(text):
        return repr(float(text)).removesuffix(".0")
    if _SPREADSHEET_ERROR.fullmatch(text):
        return ""
    # An accent may be one character or two, and nobody sees which a cell holds.
    return unicodedata.normalize("NFC", from_csv_text(text, white_space=is_ours))


def warn_of_left_out(table: Table, lines: list[int], lacking: str) -> None:
    """Say which rows are not used."""
    if lines:
        message = f"leaving out {len(lines):,} row(s) without {lacking}: line {listing(lines)}"
        warnings.warn(f"{table.path}: {message}", stacklevel=2)


def warn_of_near_names(source: str, labels: Iterable[str]) -> None:
    """Point out classes that are probably one class, typed in two ways."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".,;").split())
        spellings[number[1] if (number := _WHOLE_NUMBER.fullmatch(key)) else key].append(label)
    if alike := [" and ".join(map(ascii, names)) for names in spellings.values() if names[1:]]:
        warnings.warn(
            f"{source}: {'; '.join(alike[:3])} count as different classes; "
            "if they are one, spell them alike",
            stacklevel=2,
        )
