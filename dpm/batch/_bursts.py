"""Bursts: several shots of one thing. Left alone, they would vouch for each other as a herd."""

from __future__ import annotations

import numpy as np

from dpm._support.copies import linked
from dpm.kernels import nearest_neighbours

_QUANTILE = 0.25
_MOST_PROBES = 1000


def link_labels(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Labels that items share if a chain of equal labels, of either kind, connects them."""
    some, others = first_alike(some), first_alike(others)
    return linked(np.tile(np.arange(len(some)), 2), np.concatenate([some, others]), len(some))


def burst_reach(training: np.ndarray) -> float:
    """The squared distance within which distinct training samples seldom have a neighbour."""
    squares = nearest_neighbours(training[:_MOST_PROBES], training, k=2)[1][:, 1]
    return float(np.quantile(squares, _QUANTILE))


def find_leaders(
    near: np.ndarray, squares: np.ndarray, reach: float, among: np.ndarray
) -> np.ndarray:
    """For each sample `among` some, the one that leads its burst. The others lead themselves.

    A sample follows the nearest earlier leader within `reach`. Nobody follows a follower, so a
    dense class does not become one long burst.
    """
    leaders = np.arange(len(near))
    candidates = (squares < reach) & (near < leaders[:, None]) & among[near] & among[:, None]
    for sample in np.flatnonzero(candidates.any(axis=1)):
        earlier = near[sample, candidates[sample]].tolist()
        leaders[sample] = next((other for other in earlier if leaders[other] == other), sample)
    return leaders


def first_alike(labels: np.ndarray) -> np.ndarray:
    """For each item, the first that has its label."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first[inverse]
