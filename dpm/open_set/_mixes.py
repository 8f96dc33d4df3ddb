"""The weights for (score, lead, nearness, centrality) that a rehearsal chooses among."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm.open_set._rehearsal import Rehearsal


class Mixes(NamedTuple):
    """The first row of `weights` stands unless another beats it by `caution` standard errors."""

    weights: np.ndarray
    caution: float = 2.0

    def choose(self, rehearsals: Sequence[Rehearsal], tuning: np.ndarray) -> tuple[int, np.ndarray]:
        """The rehearsal and the mix that best tell known from unknown among the `tuning` rows."""
        seen = [rehearsal.among(tuning) for rehearsal in rehearsals]
        if min(seen[0].unknown.sum(), (~seen[0].unknown).sum()) < 2:
            return 0, self.weights[0]
        candidates = [(index, mix) for index in range(len(seen)) for mix in self.weights]
        wins = [seen[index].wins(mix) for index, mix in candidates]
        of_known, of_unknown = (np.array(side) - side[0] for side in zip(*wins, strict=True))
        variance = sum(side.var(axis=1, ddof=1) / side.shape[1] for side in (of_known, of_unknown))
        gains = of_known.mean(axis=1)
        return candidates[np.argmax(gains * (gains > self.caution * np.sqrt(variance)))]


TABLE_MIXES = Mixes(
    np.array([[3, 0, 2, 1], [1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 5, 0]], float)
)
# Wide samples are all about equally far apart, but their departures from a class are telling.
# Giving up that cue gains little on some strangers and loses much on others, hence the caution.
WIDE_MIXES = Mixes(np.array([[3, 0, 0, 2], [1, 0, 0, 0], [1, 0, 5, 0]], float), caution=3.0)
SCORE_ONLY_MIXES = Mixes(np.array([[1, 0, 0, 0], [1, 1, 0, 0]], float))
