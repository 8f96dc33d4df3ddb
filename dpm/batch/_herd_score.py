"""A score that knows the rest of the batch.

Each fold of the training samples is hidden in the batch in turn, and scored exactly as the batch
is. Their scores then show what known samples of this batch must expect (Marandon et al. 2024).
"""

from __future__ import annotations

import numpy as np

from dpm.batch._contrast import left_out_predictions
from dpm.batch._graph import smooth
from dpm.batch._pool import Pool

_FOLDS = 10
_FARTHEST = 6.0  # In standard deviations. No outlier drags its neighbours further.
_CONTRAST_WEIGHT = 1.5
_FULL_EVIDENCE = 1.0
_CAP = 0.5
_CLASS_PRIOR = 5


def herd_scores(pool: Pool, truth: np.ndarray, groups: np.ndarray, floor: float) -> np.ndarray:
    """The score of each point of the pool, in the units of those that it has alone.

    `truth` and `groups` are those of the pool's training samples. A score below `floor` is a
    veto, which no neighbour lifts.
    """
    trained = np.arange(pool.n_training)
    folds = _deal(truth, groups)
    anchored = np.zeros((pool.n_nodes, folds.max() + 1), dtype=bool)
    anchored[trained] = folds[:, None] != np.arange(anchored.shape[1])

    known = np.maximum(pool.scores[trained], floor)
    unit = known.std() or 1.0
    alone = np.clip((pool.scores - np.median(known)) / unit, -_FARTHEST, _FARTHEST)[:, None]
    predictions = left_out_predictions(
        pool.points, pool.leaders, pool.points[pool.landmarks], anchored
    )
    contrasts = [
        _contrast(column, anchors, pool.guesses)
        for column, anchors in zip(predictions.T, anchored.T, strict=True)
    ]
    changes = smooth(alone + np.column_stack(contrasts), pool.edges, anchored) - alone
    change = changes.mean(axis=1)
    change[trained] = changes[trained, folds]
    return pool.scores + unit * np.where(pool.scores < floor, np.minimum(change, 0), change)


def _deal(truth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A fold for each sample. Groups stay whole, and are dealt out class by class."""
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    turn = np.argsort(np.lexsort((firsts, truth[firsts])))
    return (turn if len(firsts) > 1 else np.arange(len(truth)))[group_of] % _FOLDS


def _contrast(predictions: np.ndarray, anchored: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """How far each prediction lies below the training samples', as far as that is evidence.

    Without herds the regression fits noise, and then predicts the batch no lower than the rest.
    """
    anchors, others = np.flatnonzero(anchored), np.flatnonzero(~anchored)
    offsets = predictions - predictions[anchors].mean()
    # A known class that fills the batch is predicted low too, but so are its training samples.
    n_classes = guesses.max() + 1
    totals = np.bincount(guesses[anchors], offsets[anchors], n_classes)
    offsets -= (totals / (np.bincount(guesses[anchors], None, n_classes) + _CLASS_PRIOR))[guesses]
    offsets /= offsets[anchors].std() or np.inf
    evidence = np.clip(-offsets[others].mean() / _FULL_EVIDENCE, 0, 1)
    return _CONTRAST_WEIGHT * evidence * offsets.clip(-_FARTHEST, _CAP)
