"""How well the other samples can tell that one belongs to the training set.

Kernel ridge regression of t, which is 1 for a training sample and 0 otherwise, predicts H t. With
Nyström features Φ, the hat matrix is H = Φ (ΦᵀΦ + λI)⁻¹ Φᵀ = Ψ Ψᵀ. The prediction at x by the
regression that leaves out sample r needs no second fit:

    f(x) − H(x, r) (t_r − f(r)) / (1 − H(r, r)).

A herd of strangers has no training sample among it, and so predicts its own members low.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from dpm._support.blas import single_threaded_blas
from dpm._support.memory import allocate, row_blocks
from dpm.kernels import linear_kernel, rbf_kernel

_GAMMA = 1.25  # For points on the unit sphere.
_RIDGE = 0.5
_JITTER = 1e-3


def left_out_predictions(
    points: np.ndarray, leaders: np.ndarray, landmarks: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """For each point and each column of `targets`, the prediction without the point's leader.

    The regression is fitted on the first ``len(targets)`` points, which lead themselves.
    """
    features = _hat_features(points, len(targets), landmarks)
    centred = (targets - targets.mean(axis=0)).astype(np.float32)
    fitted = features[: len(targets)]
    weights = sum(
        linear_kernel(centred[rows].T, fitted[rows].T) for rows in _fixed_blocks(len(targets))
    )
    predictions, influence = np.empty((len(points), targets.shape[1])), np.empty(len(points))
    for rows in row_blocks(len(points), 8 * len(landmarks), features):
        predictions[rows] = linear_kernel(features[rows], weights)
        influence[rows] = np.einsum("ij,ij->i", features[rows], features[leaders[rows]])
    pull = influence / (1 - influence[leaders])
    return predictions - pull[:, None] * (centred[leaders] - predictions[leaders])


def _hat_features(points: np.ndarray, n_fitted: int, landmarks: np.ndarray) -> np.ndarray:
    """Ψ, as the kernel's columns for the `landmarks`, turned twice."""
    identity = np.eye(len(landmarks))
    turn = _inverse_root(rbf_kernel(landmarks, gamma=_GAMMA) + _JITTER * identity)
    features = allocate((len(points), len(landmarks)), np.float32)
    for rows in row_blocks(len(points), 8 * len(landmarks), features):
        features[rows] = linear_kernel(rbf_kernel(points[rows], landmarks, _GAMMA), turn)
    scatter = _RIDGE * identity
    for rows in _fixed_blocks(n_fitted):
        scatter += linear_kernel(features[rows].T)
    turn = _inverse_root(scatter)
    for rows in row_blocks(len(points), 8 * len(landmarks), features):
        features[rows] = linear_kernel(features[rows], turn)
    return features


def _inverse_root(positive: np.ndarray) -> np.ndarray:
    with single_threaded_blas:  # Threads would change its rounding.
        root = cholesky(positive, lower=True)
        return solve_triangular(root, np.eye(len(root)), lower=True).astype(np.float32)


def _fixed_blocks(n_rows: int, size: int = 4096) -> list[slice]:
    """For sums over rows, whose rounding must not depend on the memory budget."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
