"""Which photos train, which test, and which play the strangers."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm._support.checks import check_whole
from dpm.io import read_class_folders, subfolder_groups

# The five sets that the documentation reports on, by their folders' names.
_PHOTOS_PER_CLASS = {"flowers17": 40, "trash6": 80, "signs": 20, "steel6": 60, "scenes8": 60}
_USUAL_PHOTOS_PER_CLASS = 60
_FEWEST_CLASSES = 4
_FEWEST_PHOTOS = 4


class Draw(NamedTuple):
    """Row numbers in a `PhotoSet`. The `spare` rows are the other classes' remaining photos."""

    seed: int
    train: np.ndarray
    known: np.ndarray
    strangers: np.ndarray
    spare: np.ndarray

    @property
    def test(self) -> np.ndarray:
        """The known test photos, then the strangers."""
        return np.concatenate([self.known, self.strangers])


@dataclass(frozen=True, eq=False)
class PhotoSet:
    """A folder of classes that resemble each other.

    A subfolder of a class is a burst: several shots of one thing. Only its first shot is among
    the `paths`, so that no test photo has a twin in training. `bursts` has all shots of each.
    """

    name: str
    paths: np.ndarray
    labels: np.ndarray
    bursts: list[list[str]]

    @classmethod
    def read(cls, folder: str | os.PathLike[str], max_per_class: int | None = None) -> PhotoSet:
        """Take the first `max_per_class` photos of each class; by default the protocol's number."""
        name = Path(os.path.abspath(folder)).name  # noqa: PTH100 (a link keeps its own name)
        if max_per_class is None:
            max_per_class = _PHOTOS_PER_CLASS.get(name, _USUAL_PHOTOS_PER_CLASS)
        check_whole("max_per_class", max_per_class, _FEWEST_PHOTOS)
        paths, labels = read_class_folders(folder)
        classes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for path, label, burst in zip(paths, labels, subfolder_groups(folder, paths), strict=True):
            classes[label][burst].append(path)
        _check_sizes(folder, {label: len(bursts) for label, bursts in classes.items()})
        taken = [
            (label, shots)
            for label, bursts in classes.items()
            for shots in list(bursts.values())[:max_per_class]
        ]
        return cls(
            name,
            np.array([shots[0] for _, shots in taken], dtype=object),
            np.array([label for label, _ in taken]),
            [shots for _, shots in taken],
        )

    def draw(self, seed: int) -> Draw:
        """Half of the classes are known, and half of each of those trains; both round down.

        As many strangers as there are known test photos come from the other classes.
        """
        rng = np.random.default_rng(seed)
        classes = np.unique(self.labels)
        known_classes = np.sort(rng.permutation(classes)[: len(classes) // 2])
        members = [rng.permutation(np.flatnonzero(self.labels == name)) for name in known_classes]
        train = np.concatenate([rows[: len(rows) // 2] for rows in members])
        known = np.concatenate([rows[len(rows) // 2 :] for rows in members])
        others = rng.permutation(np.flatnonzero(~np.isin(self.labels, known_classes)))
        return Draw(seed, *map(np.sort, (train, known, others[: len(known)], others[len(known) :])))


def _check_sizes(folder: str | os.PathLike[str], sizes: dict[str, int]) -> None:
    if len(sizes) < _FEWEST_CLASSES:
        raise ValueError(
            f"{folder} has {len(sizes)} class folders, but half of the classes play the "
            f"strangers, so at least {_FEWEST_CLASSES} are needed."
        )
    for label, size in sizes.items():
        if size < _FEWEST_PHOTOS:
            raise ValueError(
                f"{folder}: class {label!r} has {size} of the {_FEWEST_PHOTOS} photos that it "
                "needs. Each subfolder of a class counts as one photo, being shots of one thing."
            )
