"""Cues: named reasons to think that a sample is of a class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dpm._support.checks import check_between
from dpm._support.kinds import saved_as
from dpm.open_set.scorers._evidence import Evidence


@dataclass(frozen=True)
class Cue(ABC):
    """Scores each sample as a member of each class, in any unit. Higher is surer.

    A model file holds the cues that its score uses, with their fields.
    """

    name: ClassVar[str]
    needs_distances: ClassVar[bool] = False

    credit: float = 1.0
    """What the cue counts for above its median, as a share of what it counts for below."""

    @abstractmethod
    def measure(self, evidence: Evidence) -> np.ndarray:
        """Return n x K values. A row's values must not depend on the other rows."""

    def _check_state(self) -> None:
        check_between("credit", self.credit, 0, 1)


@saved_as("score-cue")
class Score(Cue):
    """The classifier's score for the class."""

    name = "score"

    def measure(self, evidence: Evidence) -> np.ndarray:
        return evidence.scores


@saved_as("lead-cue")
class Lead(Cue):
    """The class's lead over the best other class."""

    name = "lead"

    def measure(self, evidence: Evidence) -> np.ndarray:
        scores = evidence.scores
        if scores.shape[1] == 1:
            return np.zeros_like(scores)
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T
        return scores - np.where(scores == first[:, None], second[:, None], first[:, None])


@saved_as("nearness-cue")
class Nearness(Cue):
    """Minus the distance to the class's nearest training sample."""

    name, needs_distances = "nearness", True

    def measure(self, evidence: Evidence) -> np.ndarray:
        assert evidence.to_nearest is not None
        return -evidence.to_nearest


@saved_as("centrality-cue")
class Centrality(Cue):
    """Minus the Mahalanobis distance to the class's mean."""

    name, needs_distances = "centrality", True

    def measure(self, evidence: Evidence) -> np.ndarray:
        assert evidence.to_centre is not None
        return -evidence.to_centre


# The cues that new models may use. A bland stranger is central to every class, so being central
# must not make up for a low score.
CUES: dict[str, Cue] = {
    cue.name: cue for cue in (Score(), Lead(), Nearness(), Centrality(credit=0.1))
}


def winning_cues(evidence: Evidence, names: Iterable[str]) -> dict[str, np.ndarray]:
    """The value of each named cue for each sample's best guess."""
    values = {name: np.empty(len(evidence.scores)) for name in names}
    for rows, part in evidence.blocks():
        winners = np.arange(len(part.scores)), part.scores.argmax(axis=1)
        for name in values:
            values[name][rows] = CUES[name].measure(part)[winners]
    return values
