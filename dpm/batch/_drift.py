"""Drift: the known samples of a batch differ from the training samples, as from another camera.

They then resemble each other more than they do any training sample, so that the whole batch passes
for herds. Strangers hardly reach the scores of which the model is sure. So the sure samples of the
batch are compared with the sure training samples, and what the former lose by being judged
together is given back to the whole batch.
"""

from __future__ import annotations

import numpy as np

from dpm.batch._pool import Pool

_SURE = 0.25  # Above this quantile of its class's training scores, a guess is a sure one.
_EXPLAINED = 0.5  # About this much of a score alone carries over into the score together.
_ERROR_OF_MEDIAN = 1.25  # Times that of a mean.
# Gaps and lifts are in standard deviations of the hidden training samples' scores.
_USUAL_GAP = 0.15
_GAIN = 2.0  # Drift has also pushed samples out of the sure ones, so their gap understates it.
_MOST_LIFT = 2.0
_SIGNIFICANT = 1.0, 2.5  # From no belief in a gap to full belief, in standard errors.
_ENOUGH_KNOWN = 0.1, 0.25  # In a batch with fewer known samples, the sure ones are strangers too.


def drift_lift(pool: Pool, together: np.ndarray) -> float:
    """How far drift has lowered the batch's scores `together`, in standard deviations."""
    hidden, new, weights = _sure_residuals(pool, together - _EXPLAINED * pool.scores)
    deviation = together[: pool.n_training].std()
    if not len(new) or not hidden.std() or not deviation:
        return 0.0
    gap = -np.median(new)
    error = _ERROR_OF_MEDIAN * hidden.std() * np.sqrt(1 / len(new) + weights @ weights)
    known_share = len(new) / (1 - _SURE) / (pool.n_nodes - pool.n_training)
    belief = np.interp(gap / error, _SIGNIFICANT, (0, 1))
    belief *= np.interp(known_share, _ENOUGH_KNOWN, (0, 1))
    return float(belief * np.clip(_GAIN * (gap / deviation - _USUAL_GAP), 0, _MOST_LIFT))


def _sure_residuals(pool: Pool, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `values` of the sure training nodes and batch nodes, less the former's class medians.

    Also the weight that each of those training nodes has in a comparison with this batch.
    """
    guesses = pool.guesses[: pool.n_nodes]
    by_class = np.split(np.argsort(guesses, kind="stable"), np.bincount(guesses).cumsum()[:-1])
    hidden, new, weights = [], [], []
    for nodes in by_class:
        if not len(trained := nodes[nodes < pool.n_training]):
            continue
        sure = nodes[pool.scores[nodes] >= np.quantile(pool.scores[trained], _SURE)]
        old, fresh = np.split(values[sure], [np.sum(sure < pool.n_training)])
        hidden.append(old - np.median(old))
        new.append(fresh - np.median(old))
        weights.append(np.full(len(old), len(fresh) / len(old)))
    counts = np.concatenate(weights)
    return np.concatenate(hidden), np.concatenate(new), counts / max(counts.sum(), 1)
