"""The score of ``rule="auto"``: one number for how surely a sample is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dpm._support.kinds import saved_as
from dpm._support.state import expect, expect_array
from dpm.open_set._evidence import CUES, Evidence

# A veto is a ceiling on the score. It stands at this level where the veto starts to apply, far
# below ordinary known samples, and slopes so that the score stays continuous.
VETO_LEVEL = -6.0
_VETO_SLOPE = 40.0
# What each cue counts for above its median. A bland stranger is central to every class, so being
# central must not make up for a low score.
_CREDIT = np.array([0.1 if cue == "centrality" else 1.0 for cue in CUES])


@saved_as("known-score")
@dataclass(eq=False)
class KnownScore:
    """A weighted sum of the cues, in standard deviations from the typical known sample.

    Two things veto a high score: being beyond `radius` from all training samples, and losing to
    the examples of "none of these", whose lead is counted in `background_unit`.
    """

    centres: np.ndarray
    weights: np.ndarray
    radius: float | None = None
    background_unit: float | None = None

    @classmethod
    def balance(cls, cues: np.ndarray, mix: np.ndarray) -> KnownScore:
        """Give each cue its share in `mix`, whatever its units in these known samples' `cues`."""
        centres = np.median(cues, axis=0)
        spread = _credited(cues - centres).std(axis=0)
        flat = spread <= 1e-9 * np.abs(cues).max(axis=0)
        return cls(centres, mix / mix.sum() / np.where(flat, 1.0, spread))

    @classmethod
    def learn(cls, known: Evidence, mix: np.ndarray, spread: float) -> KnownScore:
        """Set units and vetoes from held-out known samples, whose classes are `spread` wide."""
        score = cls.balance(known.winning_cues(), mix)
        if known.distances is not None:
            nearest = known.distances[..., 0].min(axis=1)
            # The quantile ignores a stray outlier. Few samples, or repeated ones, understate
            # how far an ordinary sample can be.
            usual = max(np.quantile(nearest, 0.995, method="higher"), spread / 2) or 1.0
            score.radius = float(usual * (1.5 + 6 / len(nearest)))
        if known.background is not None:
            lead = known.scores.max(axis=1) - known.background
            score.background_unit = float(np.median(np.abs(lead))) or 1.0
        return score

    def of_cues(self, cues: np.ndarray) -> np.ndarray:
        """The score before vetoes. Its tails are compressed, so that none can outrun a veto."""
        return 3 * np.arcsinh((_credited(cues - self.centres) * self.weights).sum(axis=-1) / 3)

    def for_each_class(self, evidence: Evidence) -> np.ndarray:
        """The score that each sample would have as a member of each class, n x K."""
        scores = np.empty(evidence.scores.shape)
        for rows, part in evidence.blocks():
            scores[rows] = np.minimum(self.of_cues(part.cues()), self._ceiling(part)[:, None])
        return scores

    def _ceiling(self, evidence: Evidence) -> np.ndarray:
        leeway = np.full(len(evidence.scores), np.inf)
        if self.radius is not None and evidence.distances is not None:
            leeway = 1 - evidence.distances[..., 0].min(axis=1) / self.radius
        if self.background_unit is not None and evidence.background is not None:
            lead = evidence.scores.max(axis=1) - evidence.background
            leeway = np.minimum(leeway, lead / self.background_unit)
        return VETO_LEVEL + _VETO_SLOPE * leeway

    def _check_state(self) -> None:
        expect_array(self.centres, "f", (len(CUES),))
        expect_array(self.weights, "f", (len(CUES),))
        for unit in (self.radius, self.background_unit):
            expect(unit is None or (isinstance(unit, float) and unit > 0), "positive veto units")


def _credited(deviations: np.ndarray) -> np.ndarray:
    return np.minimum(deviations, _CREDIT * deviations)
