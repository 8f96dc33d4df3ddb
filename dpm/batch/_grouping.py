"""Proposed classes: the rejected samples, in groups."""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from dpm.batch._graph import edges_by_rank
from dpm.batch._pool import Pool
from dpm.kernels import nearest_neighbours

_MOST_CLUSTERED = 2000


def propose_groups(pool: Pool, truth: np.ndarray, rejected: np.ndarray) -> np.ndarray:
    """A group for each sample of the batch, largest first, or -1."""
    group = np.full(len(rejected), -1)
    places, place_of = np.unique(pool.places[rejected], return_inverse=True)
    if len(places) < 3:
        return group
    points = pool.points[places]
    sample = points[:_MOST_CLUSTERED]
    near = nearest_neighbours(sample, k=min(8, len(sample) - 1))[0]
    edges = edges_by_rank(near, np.ones(near.shape, bool), len(sample))
    edges = (edges + edges.T).tocoo()
    tree = linkage(sample, "ward")

    def modularity(labels: np.ndarray) -> float:
        inside = edges.data @ (labels[edges.row] == labels[edges.col]) / edges.data.sum()
        return inside - ((np.bincount(labels[edges.row], edges.data) / edges.data.sum()) ** 2).sum()

    labels = max((fcluster(tree, k, "maxclust") - 1 for k in range(1, 60)), key=modularity)
    labels = labels[nearest_neighbours(points, sample, k=1)[0][:, 0]][place_of]
    group[rejected] = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
    return group
