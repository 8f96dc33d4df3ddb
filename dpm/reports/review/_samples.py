"""What a review is made from: plain arrays and paths, and no model."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from dpm.io import printable


@dataclass(frozen=True)
class Samples:
    """A batch, a model's training examples, or the subjects of an audit.

    Attributes
    ----------
    names : sequence of str
    labels : sequence or array
    files : sequence, optional
        Where each photo is now, or None where it is gone. Numeric rows have no `files`.
    coordinates : array of shape (n, d), optional
        The samples in the model's space, from which the map is drawn.
    """

    names: Sequence[str]
    labels: Sequence[Any] | np.ndarray
    files: Sequence[str | None] | None = None
    coordinates: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_consistent_length(self.names, self.labels, self.files, self.coordinates)

    def __len__(self) -> int:
        return len(self.names)

    def files_of(self, indices: Iterable[int]) -> list[str | None]:
        return [None if self.files is None else self.files[index] for index in indices]

    def folder_and_names(self) -> tuple[str, list[str]]:
        """Split the absolute paths into what they share, up to a separator, and the rest."""
        if self.files is None:
            return "", list(map(printable, self.names))
        located = zip(self.files, self.names, strict=True)
        paths = [_absolute(file or name) for file, name in located]
        parents = [Path(path).parent for path in paths]
        try:
            folder = os.path.commonpath(parents).rstrip(os.sep) + os.sep
        except ValueError:  # On two drives.
            folder = ""
        return printable(folder), [printable(path[len(folder) :]) for path in paths]


@dataclass(frozen=True)
class Nearest:
    """Each sample's nearest examples, nearest first, as n × k arrays. An index of -1 is none."""

    indices: np.ndarray
    similarities: np.ndarray


class LabelCodes:
    """Numbers the labels, which may be of any type, since the page holds each name once."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self._codes = {name: code for code, name in enumerate(dict.fromkeys(map(str, labels)))}
        self.names = list(map(printable, self._codes))

    def __call__(self, labels: Iterable[Any]) -> np.ndarray:
        return np.array([self._codes[str(label)] for label in labels], dtype=np.intp)


def section(kind: str, title: str, members: np.ndarray, **details: Any) -> dict[str, Any]:
    """A heading on the page, with the samples under it in the order shown."""
    return {"kind": kind, "title": title, "members": members, **details}


def _absolute(path: str) -> str:
    """Links are kept, since their targets may have other names, unless ".." must be undone."""
    place = Path(path).absolute()
    return str(place.parent.resolve() / place.name if ".." in place.parts else place)
