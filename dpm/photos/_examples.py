"""The encoded training set, which an image model can keep in order to learn more classes later."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike

from dpm._support.kinds import saved_as
from dpm._support.rows import blocks, take_rows
from dpm._support.state import expect_array
from dpm.open_set import as_labels, stack_rows


@saved_as("examples")
@dataclass
class Examples:
    vectors: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None  # Numbers from zero, so that no folder's name gets into a model file.
    unknown: np.ndarray | None

    def updated(self, new: "Examples") -> "Examples":
        """These and the new ones. An image that is in both counts once, as the new ones have it.

        New groups are distinct from old ones, and a row without a group is its own.
        """
        repeated = {*_digests(new.vectors), *_digests(new.unknown)}
        kept = _not_among(self.vectors, repeated)
        groups = None
        if self.groups is not None or new.groups is not None:
            old_groups, new_groups = self._group_numbers(), new._group_numbers()
            groups = np.concatenate([old_groups[kept], new_groups + old_groups.max() + 1])
        unknown = new.unknown
        if self.unknown is not None and len(rows := _not_among(self.unknown, repeated)):
            old = take_rows(self.unknown, rows)
            unknown = old if unknown is None else stack_rows(old, unknown)
        vectors = stack_rows(take_rows(self.vectors, kept), new.vectors)
        return Examples(vectors, join_labels(self.labels[kept], new.labels), groups, unknown)

    def _group_numbers(self) -> np.ndarray:
        return np.arange(len(self.labels)) if self.groups is None else self.groups

    def _check_state(self) -> None:
        n_rows, width = expect_array(self.vectors, "f", (None, None)).shape
        expect_array(self.labels, "biufUO", (n_rows,))
        if self.groups is not None:
            expect_array(self.groups, "i", (n_rows,))
        if self.unknown is not None:
            expect_array(self.unknown, "f", (None, width))


def number_groups(groups: ArrayLike | None) -> np.ndarray | None:
    return None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]


def join_labels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Through lists, since NumPy would silently turn numbers into text to join them with text.
    return as_labels(first.tolist() + second.tolist())


def _digests(vectors: np.ndarray | None) -> list[bytes]:
    if vectors is None:
        return []
    return [blake2b(row.tobytes()).digest() for rows in blocks(vectors) for row in vectors[rows]]


def _not_among(vectors: np.ndarray, digests: set[bytes]) -> np.ndarray:
    return np.flatnonzero([digest not in digests for digest in _digests(vectors)])
