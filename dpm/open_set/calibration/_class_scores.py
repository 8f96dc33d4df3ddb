"""How the classifier ranked the classes of held-out samples, for sets of likely classes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dpm._support.kinds import saved_as
from dpm._support.memory import row_blocks
from dpm._support.sampling import sample_per_class
from dpm._support.state import expect, expect_array
from dpm.open_set.scorers import Evidence

_MOST_CLASSES = 16
_MOST_ROWS = 20_000


@saved_as("class-scores")
@dataclass(eq=False)
class ClassScores:
    """For held-out known samples: the class, its score, and the `top` scores, highest first."""

    truth: np.ndarray
    own: np.ndarray
    top: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence, truth: np.ndarray) -> ClassScores:
        """Rows whose `truth` is -1 are left out."""
        scores, rows = evidence.scores, np.flatnonzero(truth >= 0)
        if len(rows) > _MOST_ROWS:  # Regardless of class, so that the classes keep their shares.
            rows = rows[sample_per_class(0 * rows, _MOST_ROWS, np.random.RandomState(0))]
        top = np.empty((len(rows), min(scores.shape[1], _MOST_CLASSES)), np.float32)
        for part in row_blocks(len(rows), 16 * scores.shape[1]):
            top[part] = _bounded(np.sort(scores[rows[part]])[:, ::-1][:, :_MOST_CLASSES])
        columns = evidence.columns_of(truth[:, None])[rows, 0]
        own = _bounded(scores[rows, columns]).astype(np.float32)
        return cls(truth[rows].astype(np.int64), own, top)

    def _check_state(self) -> None:
        n_rows = len(expect_array(self.truth, "i", (None,)))
        expect_array(self.own, "f", (n_rows,))
        expect(expect_array(self.top, "f", (n_rows, None)).size, "some class scores")
        expect(self.truth.min() >= 0, "class scores of known samples")


def _bounded(scores: np.ndarray) -> np.ndarray:
    largest = np.finfo(np.float32).max
    return scores.clip(-largest, largest)
