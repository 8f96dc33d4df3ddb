"""A flat map of many wide vectors, on which those that are alike lie together.

t-SNE keeps classes apart where principal components pile them up, but is slow on a large
batch. So it lays out a sample of landmarks, and every other point joins its nearest landmarks.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from dpm._support.rows import blocks

_MOST_LANDMARKS = 1000
_COMPONENTS = 48
_GUIDES = 5  # The landmarks that place a point.
_FEWEST_FOR_TSNE = 10


def lay_out(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """Return, for each pair of coordinates and cluster numbers, points in the unit square.

    The clusters only ensure that a small class or group has landmarks of its own.
    """
    rng = np.random.default_rng(0)
    clusters = np.concatenate([2 * own + number for number, (_, own) in enumerate(parts)])
    landmarks = _choose_landmarks(clusters, rng)
    matrices = [coordinates for coordinates, _ in parts]
    starts = np.cumsum([0, *map(len, matrices)])
    with threadpool_limits(1):  # t-SNE magnifies the rounding that the number of threads changes.
        reduced = _reduce(matrices, starts, landmarks)
        points = _embed(reduced[landmarks])
        if len(landmarks) < len(reduced):
            points = _place_among(reduced, landmarks, points, rng)
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    points = np.divide(points - low, span, out=np.full(points.shape, 0.5), where=span > 0)
    return np.split(points.round(4), starts[1:-1])


def _choose_landmarks(clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random sample in which a cluster's share goes with the square root of its size."""
    if len(clusters) <= _MOST_LANDMARKS:
        return np.arange(len(clusters))
    weights = np.bincount(clusters)[clusters] ** -0.5
    chances = weights / weights.sum()
    return np.sort(rng.choice(len(clusters), _MOST_LANDMARKS, replace=False, p=chances))


def _reduce(matrices: list[np.ndarray], starts: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """All rows on the landmarks' principal components, read one block at a time."""
    own = np.split(landmarks, np.searchsorted(landmarks, starts[1:-1]))
    taken = [X[rows - start] for X, rows, start in zip(matrices, own, starts, strict=False)]
    sample = np.vstack(taken, dtype=np.float64)
    centre = sample.mean(axis=0)
    _, _, axes = randomized_svd(sample - centre, min(_COMPONENTS, *sample.shape), random_state=0)
    return np.vstack([(X[rows] - centre) @ axes.T for X in matrices for rows in blocks(X)])


def _embed(reduced: np.ndarray) -> np.ndarray:
    plane = np.pad(reduced, ((0, 0), (0, 1)))[:, :2]
    if len(reduced) < _FEWEST_FOR_TSNE or reduced.shape[1] <= 2 or not plane[:, 0].std():
        return plane
    scale = plane[:, 0].std()
    tsne = TSNE(
        perplexity=min(20, len(reduced) / 4),
        init=1e-4 * plane / scale,
        max_iter=450,
        angle=0.7,
        random_state=0,
    )
    return tsne.fit_transform(reduced / scale).astype(np.float64)


def _place_among(
    reduced: np.ndarray, landmarks: np.ndarray, mapped: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Put each point at a mean of its nearest landmarks.

    Those far on the map from the very nearest count little, or a point between two classes would
    land on a third. A little noise keeps points with the same landmarks from hiding each other.
    """
    guides = NearestNeighbors(n_neighbors=_GUIDES).fit(reduced[landmarks])
    around = mapped[guides.kneighbors(reduced, return_distance=False)]
    reach = 0.03 * np.ptp(mapped, axis=0).max() + np.finfo(np.float32).tiny
    weights = np.exp(-np.square((around - around[:, :1]) / reach).sum(axis=2, keepdims=True))
    points = (weights * around).sum(axis=1) / weights.sum(axis=1)
    points += rng.normal(0, 0.15 * reach, points.shape)
    points[landmarks] = mapped
    return points
