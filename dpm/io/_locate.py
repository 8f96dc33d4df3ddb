"""Find the file that a cell of a table means, which may have been typed on another system."""

# Paths stay strings, because pathlib would respell what the user typed.
# ruff: noqa: PTH111, PTH118, PTH122, PTH208

import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from itertools import accumulate, takewhile
from urllib.parse import urlsplit

from dpm.io._formats import IMAGE_SUFFIXES
from dpm.io._text import from_csv_text

_PROBES = 20


class Locator:
    """Turns cells into paths. Relative ones start from `base`, which also replaces `old_base`."""

    def __init__(self, base: str, old_base: str = "") -> None:
        self.base, self.old_base = base, old_base
        self._listings: dict[str, dict[str, list[str]]] = {}

    def locate(self, cell: str) -> str:
        """Return the path of the file that a cell names, or of where it should be."""
        typed = _as_typed(cell)
        if self.old_base:
            cell = typed = _with_slashes(cell).removeprefix(self.old_base)
        spellings = [cell, from_csv_text(cell), from_csv_text(cell, white_space=False), typed]
        for spelling in dict.fromkeys(spellings):
            if os.path.lexists(path := os.path.join(self.base, spelling)):
                return path
        path = os.path.join(self.base, typed)
        return self._respelt(path) or path

    def moved(self, cells: list[str]) -> "Locator | None":
        """A locator for a table made elsewhere, whose paths all start with a folder not here."""
        spelt = list(map(_with_slashes, cells))
        folders = accumulate(f"{name}/" for name in spelt[0].split("/")[:-1])
        for folder in takewhile(lambda start: all(c.startswith(start) for c in spelt), folders):
            locator = Locator(self.base, folder)
            if any(os.path.lexists(locator.locate(cell)) for cell in cells[:_PROBES]):
                return locator
        return None

    def _respelt(self, path: str) -> str | None:
        """The one file whose path differs only in letter case, accents' encoding or suffix."""
        if os.path.lexists(path):
            return path
        folder, name = os.path.split(path)
        found = self._respelt(folder) if folder and name else ""
        if found is None or not name:
            return None
        matches = self._listing(found).get(_folded(name), [])
        return os.path.join(found, matches[0]) if len(matches) == 1 else None

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            names = self._listings[folder] = defaultdict(list)
            with suppress(OSError, ValueError):
                for name in os.listdir(folder or os.curdir):
                    names[_folded(name)].append(name)
                    stem, suffix = os.path.splitext(name)
                    if suffix.lower() in IMAGE_SUFFIXES:
                        names[_folded(stem)].append(name)
        return self._listings[folder]


def _as_typed(cell: str) -> str:
    """Undo what copying a path from a file manager or a shell adds, and Windows' backslashes."""
    text = cell.strip().strip('"')
    if text.lower().startswith("file:///"):
        from urllib.request import url2pathname  # Slow to import.

        return url2pathname(urlsplit(text).path)
    return os.path.expanduser(text.replace("\\", os.sep))


def _with_slashes(cell: str) -> str:
    return _as_typed(cell).replace(os.sep, "/")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
