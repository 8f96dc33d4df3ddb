"""Known classes play the unknown, to show how strangers will score."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dpm._support.folds import Fold
from dpm.open_set._evidence import Evidence
from dpm.open_set._neighbours import measure_splits
from dpm.open_set._sampling import sample_per_class
from dpm.open_set._score import KnownScore

MIN_CLASSES = 3
MAX_CLASSES = 60
MAX_ROWS = 3000
MAX_ROUNDS = 5


class Round(NamedTuple):
    """Train on the `train` rows, all of the `classes`, then meet the `test` rows."""

    classes: np.ndarray
    train: np.ndarray
    test: np.ndarray


class Rehearsal(NamedTuple):
    """The cues of each test row, whether its class was left out, and whether it was named right."""

    rows: np.ndarray
    cues: np.ndarray
    unknown: np.ndarray
    correct: np.ndarray

    def among(self, allowed: np.ndarray) -> Rehearsal:
        """The part that concerns the rows marked in `allowed`."""
        return Rehearsal._make(part[allowed[self.rows]] for part in self)

    def scores(self, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the known rows, and of those that played the unknown."""
        scores = KnownScore.balance(self.cues[~self.unknown], mix).of_cues(self.cues)
        return scores[~self.unknown], scores[self.unknown]

    def wins(self, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each known and each unknown row, the share of its pairs that are ranked rightly.

        Either mean is the AUROC, and the two variances give its error (DeLong). A known row
        counts one more if its class is named, so that no kernel wins at the cost of accuracy.
        """
        known, unknown = self.scores(mix)
        right = np.sign(known[:, None] - unknown) / 2 + 0.5
        return right.mean(axis=1) + self.correct[~self.unknown], right.mean(axis=0)


def plan_rounds(truth: np.ndarray, folds: list[Fold], rng: np.random.RandomState) -> list[Round]:
    """Each round leaves out some classes, and one fold of the others. The work is capped."""
    n_classes = int(truth.max()) + 1
    cast = rng.permutation(n_classes)[:MAX_CLASSES]
    rows = np.flatnonzero(np.isin(truth, cast))
    rows = rows[sample_per_class(truth[rows], MAX_ROWS, rng)]
    rounds = []
    for turn, absent in enumerate(np.array_split(cast, min(len(cast), MAX_ROUNDS))):
        strangers = np.isin(truth[rows], absent)
        train, test = (np.intersect1d(part, rows[~strangers]) for part in folds[turn % len(folds)])
        classes = np.unique(truth[train])
        if len(classes) > 1:
            rounds.append(Round(classes, train, np.union1d(test, rows[strangers])))
    meets_known = any(np.isin(truth[turn.test], turn.classes).any() for turn in rounds)
    return rounds if meets_known else []


def rehearse(
    rounds: Sequence[Round],
    scores: Iterable[np.ndarray],
    distances: Sequence[np.ndarray | None],
    truth: np.ndarray,
) -> Rehearsal:
    """Collect what the retrained classifiers made of their test rows."""
    parts = [
        Rehearsal(
            turn.test,
            Evidence(given, measured).winning_cues(),
            ~np.isin(truth[turn.test], turn.classes),
            turn.classes[given.argmax(axis=1)] == truth[turn.test],
        )
        for turn, given, measured in zip(rounds, scores, distances, strict=True)
    ]
    return Rehearsal._make(map(np.concatenate, zip(*parts, strict=True)))


def distances_in_rounds(
    rounds: Sequence[Round], points: np.ndarray | None, truth: np.ndarray, n_jobs: int | None
) -> list[np.ndarray | None]:
    """The distances from each round's test rows to the classes that it trains on."""
    if points is None:
        return [None] * len(rounds)
    measured = measure_splits(points, truth, [(turn.train, turn.test) for turn in rounds], n_jobs)
    return [block[:, turn.classes] for block, turn in zip(measured, rounds, strict=True)]


def rehearse_by_hiding(
    evidence: Evidence, truth: np.ndarray, rng: np.random.RandomState
) -> Rehearsal:
    """Rehearse without retraining: each row plays the unknown with its own class's column hidden.

    This flatters the classifier, which has learnt that the row is not of the other classes.
    """
    rows = sample_per_class(truth, 4 * MAX_ROWS, rng)
    scores, distances, _ = known = evidence.take(rows)
    others = np.arange(scores.shape[1]) != truth[rows, None]
    hidden = scores[others].reshape(len(rows), -1)
    if distances is not None:
        distances = distances[others].reshape(len(rows), -1, 2)
    strangers = Evidence(_renormalised(hidden, scores), distances)
    return Rehearsal(
        np.tile(rows, 2),
        np.concatenate([known.winning_cues(), strangers.winning_cues()]),
        np.repeat([False, True], len(rows)),
        np.concatenate([scores.argmax(axis=1) == truth[rows], np.zeros(len(rows), dtype=bool)]),
    )


def _renormalised(hidden: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Where `scores` are probabilities or their logarithms, make `hidden` sum to one as well."""
    if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3):
        hidden = hidden + np.finfo(float).tiny
        return hidden / hidden.sum(axis=1, keepdims=True)
    if scores.max() <= 0 and np.allclose(np.exp(scores).sum(axis=1), 1, atol=1e-3):
        return hidden - np.logaddexp.reduce(hidden, axis=1, keepdims=True)
    return hidden


def foresee_unknowns(rehearsal: Rehearsal, mix: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The scores to expect of unknowns, from a model that gives `known` to its known samples.

    The rehearsed classifiers had fewer classes and rows, and so another scale. Scores are carried
    over by their rank among the known ones, and below all of those by their distance.
    """
    rehearsed, unknown = rehearsal.scores(mix)
    levels = np.linspace(0.05, 0.95, 10)
    source, target = np.quantile(rehearsed, levels), np.quantile(known, levels)
    return unknown + np.interp(unknown, source, target - source)
