"""How many of the batch are strangers.

If a share q of known samples scores above some cut, and a share b of the batch does, then at most
b / q of the batch is known (Storey 2002). That is exact where no stranger reaches the cut. A low
cut is steadier, and a high one lets fewer strangers through.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from dpm.batch._held_out import HeldOut

_CUTS = np.linspace(0, 0.6, 61)  # As shares of the known samples below them.
_CAUTION = 1.0
_CUTS_OF_LOWER_LIMIT = np.array([0, 0.03, 0.1, 0.25, 0.5])
_CUT_OF_UPPER_LIMIT = 0.5
_TAIL = 0.05
# The lower limit is the best of several. Their errors overlap, so each may take more than a fifth.
_TAIL_OF_EACH = 0.02


class Share(NamedTuple):
    """An estimate of the share of strangers, and its 90% interval."""

    estimate: float
    low: float
    high: float


def estimate_share(held_out: HeldOut, scores: np.ndarray, size: float) -> Share:
    """From the batch's `scores`, which say as much as `size` independent ones would."""
    known, batch = _shares_above(held_out, scores, _CUTS)
    ratios = batch / known
    errors = np.sqrt((1 - known) / known * (ratios**2 / held_out.size + ratios / size))
    estimate = float(np.clip(1 - ratios[np.argmin(ratios + _CAUTION * errors)], 0, 1))

    counts = round(held_out.size), round(size)
    low = max(
        _fewest_strangers(*shares, *counts)
        for shares in zip(*_shares_above(held_out, scores, _CUTS_OF_LOWER_LIMIT), strict=True)
    )
    known, batch = _shares_above(held_out, scores, np.array([_CUT_OF_UPPER_LIMIT]))
    high = _most_strangers(known[0], batch[0], *counts)
    estimate = max(estimate, low)
    return Share(estimate, low, max(high, estimate))


def accepted_error(held_out: HeldOut, threshold: float, accepted: float, share: float) -> float:
    """The share of wrong labels among the `accepted` share of the batch, above `threshold`."""
    passing = 1 - float(held_out.below(threshold))
    if not accepted or passing < 1e-9:
        return float(accepted > 0)
    right = held_out.weights @ (held_out.correct & (held_out.scores > threshold))
    return float(1 - min((1 - share) * passing / accepted, 1) * min(right / passing, 1))


def _shares_above(
    held_out: HeldOut, scores: np.ndarray, shares_below: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shares of new known samples, and of the batch, that reach each cut."""
    cuts = held_out.quantile(np.maximum(shares_below, 0.5 / held_out.size))
    known = 1 - held_out.below(np.nextafter(cuts, -np.inf))
    batch = 1 - np.searchsorted(np.sort(scores), cuts) / len(scores)
    return known * held_out.size / (held_out.size + 1), batch


def _fewest_strangers(known: float, batch: float, n_held_out: int, size: int) -> float:
    """The least share with which the rest would not be suspiciously many below the cut."""
    rank, reached = _rank(known, n_held_out), round(batch * size)

    def is_plausible(strangers: int) -> bool:
        n_known = size - strangers
        return _chance_of_below(n_known - reached, n_known, rank, n_held_out) > _TAIL_OF_EACH

    return bisect_left(range(size), True, key=is_plausible) / size


def _most_strangers(known: float, batch: float, n_held_out: int, size: int) -> float:
    """The greatest share with which the rest would not be suspiciously many above the cut."""
    rank, reached = _rank(known, n_held_out), round(batch * size)

    def is_plausible(n_known: int) -> bool:
        return 1 - _chance_of_below(n_known - reached + 1, n_known, rank, n_held_out) > _TAIL

    return 1 - bisect_left(range(size), True, key=is_plausible) / size


def _rank(share_above: float, n_held_out: int) -> int:
    return int(np.clip(round((1 - share_above) * (n_held_out + 1)), 1, n_held_out))


def _chance_of_below(count: int, n_new: int, rank: int, n_held_out: int) -> float:
    """That `count` or more of `n_new` known samples score below the held-out one of this `rank`.

    All orders are equally likely, and they then take `count` of the lowest rank + count − 1 places.
    """
    if count <= 0 or count > n_new:
        return float(count <= 0)
    return float(hypergeom.sf(count - 1, n_held_out + n_new, n_new, rank + count - 1))
