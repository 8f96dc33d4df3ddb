"""Where to draw the line."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dpm.batch._held_out import HeldOut

_SMALLEST_BATCH = 10
_BINS = 1024
_REACH = 8.0  # In standard deviations of the known scores. Anything lower counts as that low.
_BANDWIDTH = 0.5
_STOREY_CUT = 0.5


def trust_in_batch(n_independent: int) -> float:
    """How far a batch may overrule what the model says of each sample alone: a handful, not."""
    return 1 - _SMALLEST_BATCH / max(n_independent, _SMALLEST_BATCH)


def most_accurate_threshold(held_out: HeldOut, scores: np.ndarray, share: float) -> float:
    """The threshold with the most right answers, if `share` of the batch are strangers.

    Rejecting all below it wins the strangers there, which are the batch less its known samples,
    and loses those known samples that would have been named rightly.
    """
    low, median, high = held_out.quantile(np.array([0.16, 0.5, 0.84]))
    spread = (high - low) / 2 or held_out.scores.std() or 1.0
    edges = np.linspace(median - _REACH * spread, median + _REACH * spread / 2, _BINS + 1)

    def histogram(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights)[0]

    gains = histogram(scores, np.full(len(scores), 1 / len(scores)))
    gains -= (1 - share) * histogram(held_out.scores, held_out.weights * (1 + held_out.correct))
    width = _BANDWIDTH * spread * min(held_out.size, len(scores)) ** -0.2 / (edges[1] - edges[0])
    totals = np.concatenate([[0.0], gains.cumsum()])
    totals = gaussian_filter1d(totals, width, mode="nearest", truncate=6)
    return float(np.median(edges[totals >= totals.max() - 1e-12]))


def discoveries(p_values: np.ndarray, rate: float) -> np.ndarray:
    """Mark rejections of which a share of at most `rate` are known samples, on average.

    This is Benjamini and Hochberg's rule, with Storey's estimate of how many samples are known.
    """
    ascending = np.sort(p_values)
    n_known = min(((p_values > _STOREY_CUT).sum() + 1) / (1 - _STOREY_CUT), len(p_values))
    passing = ascending[ascending * n_known <= rate * np.arange(1, len(p_values) + 1)]
    return p_values <= min(passing.max(initial=0.0), _STOREY_CUT)
