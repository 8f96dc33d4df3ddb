"""The training samples and the batch, side by side in one neighbour graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dpm._support.fingerprints import fingerprints
from dpm._support.memory import paged
from dpm.batch._bursts import burst_reach, find_leaders, first_alike, link_labels
from dpm.batch._embedding import Embedding
from dpm.batch._graph import NEIGHBOURS, edges_by_rank
from dpm.kernels import nearest_neighbours

MOST_LANDMARKS = 768
_CANDIDATES = 4 * NEIGHBOURS  # Enough remain when those that follow a burst are struck out.
_FEWEST_GROUPS = 5
_SAME = 1e-3  # Of the reach of a burst: only rounding parts such samples.


class Samples(NamedTuple):
    """Points, with the score and the class that the model gives each alone."""

    points: np.ndarray
    scores: np.ndarray
    guesses: np.ndarray
    groups: np.ndarray
    """Samples that are not independent of each other have the same number."""


@dataclass(frozen=True)
class Pool:
    """Training samples, then the leaders of the batch's bursts, then their followers.

    The first two kinds are the graph's nodes. Within each kind the order follows from the
    samples' contents, so that nothing depends on the order in which they came.
    """

    points: np.ndarray
    scores: np.ndarray
    guesses: np.ndarray
    leaders: np.ndarray
    """For each point, the node that stands for its burst."""
    edges: sparse.csr_array
    """From each point to its nearest nodes, other than its leader."""
    landmarks: np.ndarray
    """Some nodes, chosen regardless of their kind."""
    training_rows: np.ndarray
    """The training sample behind each of the first points."""
    places: np.ndarray
    """The point that stands for each sample of the batch. Exact copies share one."""

    @classmethod
    def of(cls, training: Samples, truth: np.ndarray, batch: Samples) -> Pool:
        """Place both in one space, find the bursts, and link the neighbours."""
        training_keys, batch_keys = _keys(training.points), _keys(batch.points)
        kept = _independent_rows(training.groups, truth, training_keys)
        _, distinct, copy_of = np.unique(batch_keys, return_index=True, return_inverse=True)
        groups = link_labels(batch_keys, batch.groups)[distinct]
        keys = np.concatenate([training_keys[kept], batch_keys[distinct]])
        points = _embed(training.points, kept, batch.points, distinct, keys)

        near, squares = nearest_neighbours(points, k=min(_CANDIDATES, len(points) - 1))
        n_training = len(kept)
        leaders = _leaders(near, squares, burst_reach(points[:n_training]), groups)
        is_node = leaders == np.arange(len(points))
        order = np.argsort(~is_node, kind="stable")
        moved_to = np.argsort(order)
        usable = is_node[near] & (near != leaders[:, None])
        return cls(
            points=points[order],
            scores=np.concatenate([training.scores[kept], batch.scores[distinct]])[order],
            guesses=np.concatenate([training.guesses[kept], batch.guesses[distinct]])[order],
            leaders=moved_to[leaders[order]],
            edges=edges_by_rank(moved_to[near[order]], usable[order], int(is_node.sum())),
            landmarks=np.argsort(keys[is_node], kind="stable")[:MOST_LANDMARKS],
            training_rows=kept,
            places=moved_to[n_training + copy_of],
        )

    @property
    def n_training(self) -> int:
        return len(self.training_rows)

    @property
    def n_nodes(self) -> int:
        return int(self.edges.shape[1])


def _keys(points: np.ndarray) -> np.ndarray:
    keys = fingerprints(points)
    assert keys is not None
    return keys


def _independent_rows(groups: np.ndarray, truth: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """One training row of each group, as in the batch; all rows of a class that has few groups."""
    order = np.argsort(keys, kind="stable")
    pairs = np.column_stack([truth[order], groups[order]])
    distinct, firsts = np.unique(pairs, axis=0, return_index=True)
    kept = np.bincount(distinct[:, 0])[truth[order]] < _FEWEST_GROUPS
    kept[firsts] = True
    return order[kept]


def _embed(
    training: np.ndarray, kept: np.ndarray, batch: np.ndarray, rows: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    chosen = np.argsort(keys, kind="stable")[:MOST_LANDMARKS]
    trained = chosen < len(kept)
    landmarks = np.empty((len(chosen), training.shape[1]), training.dtype)
    landmarks[trained] = training[kept[chosen[trained]]]
    with paged(batch):
        landmarks[~trained] = batch[rows[chosen[~trained] - len(kept)]]
    embedding = Embedding.learn(landmarks)
    return np.concatenate([embedding.place(training, kept), embedding.place(batch, rows)])


def _leaders(near: np.ndarray, squares: np.ndarray, reach: float, groups: np.ndarray) -> np.ndarray:
    """Each of the batch's `groups` follows its first sample, which may follow a near copy in turn.

    A sample that the model was trained on is no new one, and follows its original.
    """
    n_training = len(near) - len(groups)
    is_original = (near < n_training) & (squares < _SAME * reach)
    is_new = ~is_original[n_training:].any(axis=1)
    new, seen = n_training + np.flatnonzero(is_new), n_training + np.flatnonzero(~is_new)
    firsts = new[first_alike(groups[is_new])]
    is_first = np.isin(np.arange(len(near)), firsts)
    leaders = find_leaders(near, squares, reach, is_first)
    leaders[new] = leaders[firsts]
    leaders[seen] = near[seen, is_original[seen].argmax(axis=1)]
    return leaders
