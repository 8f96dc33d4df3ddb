"""The part of a fit that concerns distances."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm._support.folds import fold_index
from dpm._support.geometry import Geometry, Span, guess_geometry, joint_geometry
from dpm.open_set._inputs import numeric_matrix
from dpm.open_set._training_set import TrainingSet
from dpm.open_set.geometry import Provenance, References, Space, TrainingPoints
from dpm.open_set.scorers import Evidence, KnownScore


class Metric(NamedTuple):
    """The training rows as `points` in a `space`, of which the rows in `kept` stay in the model."""

    geometry: Geometry
    space: Space
    points: TrainingPoints
    kept: np.ndarray
    distances: np.ndarray | None
    """From every row to the kept rows outside its fold."""

    def references(
        self, data: TrainingSet, held_out: Evidence, score: KnownScore | None
    ) -> References:
        """The kept rows, with what cross-validation made of them."""
        references, evidence = self.points.references(self.kept), held_out.take(self.kept)
        classes = np.column_stack([evidence.guesses, references.truth])
        if score is None:
            scores = np.take_along_axis(evidence.scores, classes, axis=1)
        else:
            scores = score.as_members_of(evidence, classes)
        references.provenance = Provenance(
            rows=self.kept,
            groups=data.groups[self.kept],
            folds=fold_index(data.folds)[self.kept],
            guesses=evidence.guesses,
            scores=scores[:, 0],
            own_scores=scores[:, 1],
        )
        return references


def learn_metric(
    data: TrainingSet,
    spans: Sequence[Span] | None,
    tuning: np.ndarray,
    with_distances: bool,
    n_jobs: int | None,
    rng: np.random.RandomState,
) -> Metric | None:
    """Place the rows in a space that suits their views. None unless they are a table of numbers."""
    matrix = numeric_matrix(data.X)
    if matrix is None:
        return None
    geometry = guess_geometry(matrix.shape[1]) if spans is None else joint_geometry(spans)
    space, placed = Space.learn(matrix, geometry, data.truth, tuning, rng, spans or ())
    points = TrainingPoints(placed, data.truth, space.coarse_width)
    if spans is not None and len(spans) > 1:
        points = points.with_finer_references()
    kept = points.choose_references(~data.is_repeat, rng)
    distances = points.out_of_fold(kept, data.folds, n_jobs) if with_distances else None
    return Metric(geometry, space, points, kept, distances)
