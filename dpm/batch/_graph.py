"""The neighbour graph, and the smoothing of scores along it."""

from __future__ import annotations

import numpy as np
from scipy import sparse

NEIGHBOURS = 12
_KEPT = 0.4  # Of its own score, by each sample.
_STEPS = 15


def edges_by_rank(near: np.ndarray, usable: np.ndarray, n_nodes: int) -> sparse.csr_array:
    """An edge from each row to its nearest `usable` neighbours. The r-th of them weighs 1/r."""
    rank = usable.cumsum(axis=1)
    rows, places = np.nonzero(usable & (rank <= NEIGHBOURS))
    weights = 1 / rank[rows, places]
    return sparse.csr_array((weights, (rows, near[rows, places])), shape=(len(near), n_nodes))


def smooth(scores: np.ndarray, edges: sparse.csr_array, anchored: np.ndarray) -> np.ndarray:
    """Blend each column of `scores` with the neighbours' blended scores.

    The graph's nodes are the first ``len(anchored)`` rows; the others only listen to them.
    Where `anchored`, a node counts as a typical known sample, whose score is zero.
    """
    n_nodes = len(anchored)
    among_nodes = _averaging(edges[:n_nodes] + edges[:n_nodes].T)
    own = spread = np.where(anchored, 0.0, scores[:n_nodes])
    for _ in range(_STEPS):
        spread = np.where(anchored, 0.0, _KEPT * own + (1 - _KEPT) * (among_nodes @ spread))
    return _KEPT * scores + (1 - _KEPT) * (_averaging(edges) @ spread)


def _averaging(edges: sparse.csr_array) -> sparse.csr_array:
    totals = edges.sum(axis=1)
    return sparse.csr_array(edges / np.where(totals > 0, totals, 1.0)[:, None])
