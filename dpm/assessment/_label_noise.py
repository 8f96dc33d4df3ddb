"""Which labels disagree with what all the other samples suggest.

Kernel ridge regression on one-hot labels T gives every sample's leave-one-out scores at once. With
the hat matrix H and its diagonal h,

    F = (H T − h T) / (1 − h).

The scores become probabilities p = softmax(τ F). A label is taken to be wrong with probability ε,
and then to be any other class alike, so that the true class of a sample labelled y has

    P(k) ∝ p_k (1 − ε) for k = y,      P(k) ∝ p_k ε / (K − 1) for the others.

τ, the kernel's width and the ridge are those under which the given labels are likeliest. A second
pass regresses on P instead of T, so that wrong labels no longer vouch for each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from dpm._support.progress import progress
from dpm._support.rows import evenly_spaced, take_rows
from dpm._support.spectrum import spectrum
from dpm.kernels import linear_kernel, rbf_kernel
from dpm.svm import choose_gamma

_WRONG_SHARE = 0.1  # ε
_NARROWINGS = (0.5, 2.0, 8.0)  # Times the median γ. Tables of few columns need the narrow ones.
_RIDGES = (0.1, 0.3, 1.0)  # Times the mean variance of a sample in the kernel's space.
_MOST_LANDMARKS = 1500  # Past this many samples, the kernel is Nyström's approximation.


class _Smoother(NamedTuple):
    """H = basis diag(gains) basisᵀ + 1 / n, where the `basis` has orthogonal, centred columns."""

    basis: np.ndarray
    gains: np.ndarray

    def leave_one_out(self, targets: np.ndarray) -> np.ndarray:
        own = np.einsum("nm,nm,m->n", self.basis, self.basis, self.gains) + 1 / len(targets)
        weights = linear_kernel(targets.T.astype(np.float32), self.basis.T) * self.gains
        fitted = linear_kernel(self.basis, weights.astype(np.float32)) + targets.mean(axis=0)
        return (fitted - own[:, None] * targets) / np.maximum(1 - own, 1e-6)[:, None]


def class_evidence(points: np.ndarray, truth: np.ndarray, n_classes: int) -> np.ndarray:
    """log p for each sample and class, judged without the sample's own label."""
    given = np.eye(n_classes)[truth]
    best, likelihood = None, -np.inf
    for smoother in _smoothers(points):
        log_p, candidate = _calibrated(smoother.leave_one_out(given), truth)
        if best is None or candidate > likelihood:
            best, likelihood = (smoother, log_p), candidate
    assert best is not None
    smoother, log_p = best
    return _calibrated(smoother.leave_one_out(posterior(log_p, truth)), truth)[0]


def posterior(log_p: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """P: the probability of each class being the true one, given the label too."""
    n_classes = log_p.shape[1]
    trust = np.log((1 - _WRONG_SHARE) * (n_classes - 1) / _WRONG_SHARE)
    return softmax(log_p + trust * (np.arange(n_classes) == truth[:, None]), axis=1)


def _smoothers(points: np.ndarray) -> Iterator[_Smoother]:
    landmarks = take_rows(points, evenly_spaced(len(points), _MOST_LANDMARKS))
    gamma = choose_gamma(points, "median")
    for narrowing in progress(_NARROWINGS, "Checking labels"):
        squares, axes = spectrum(rbf_kernel(landmarks, gamma=gamma * narrowing))
        whitening = (axes / np.sqrt(squares)[:, None]).astype(np.float32)
        features = linear_kernel(rbf_kernel(points, landmarks, gamma * narrowing), whitening)
        features -= features.mean(axis=0)
        if not features.any():  # All samples are equal, so each is judged by the classes' sizes.
            yield _Smoother(features, np.zeros(features.shape[1]))
            return
        squares, axes = spectrum(linear_kernel(features.T))
        basis = linear_kernel(features, axes.astype(np.float32))
        for ridge in _RIDGES:
            yield _Smoother(basis, 1 / (squares + ridge * squares.sum() / len(points)))


def _calibrated(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float]:
    """log p at the best τ, and the mean log-likelihood of the labels there."""
    rows = evenly_spaced(len(truth), 5000)
    sample, own = scores[rows], (np.arange(len(rows)), truth[rows])

    def loss(log_tau: float) -> float:
        p = softmax(sample * np.exp(log_tau), axis=1)[own]
        by_mistake = _WRONG_SHARE * (1 - p) / (scores.shape[1] - 1)
        return float(-np.log((1 - _WRONG_SHARE) * p + by_mistake).mean())

    best = minimize_scalar(loss, bounds=(-2, 3.5), method="bounded", options={"xatol": 0.01})
    return log_softmax(scores * np.exp(best.x), axis=1), -best.fun
