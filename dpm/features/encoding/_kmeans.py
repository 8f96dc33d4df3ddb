"""k-means, as the start of a Gaussian mixture."""

import numpy as np

from dpm.features.encoding._passes import SumUp
from dpm.kernels import Statistics, cluster_statistics, squared_distances

_SEEDING_ROWS_PER_CENTRE = 16
_CANDIDATES = 12  # One tile of the distance kernel: fewer would be no quicker.
_MOST_ITERATIONS = 25
# EM moves the centres anyway, so Lloyd's algorithm stops once the inertia falls by less than this.
_RELATIVE_GAIN = 1e-3


def kmeans(
    X: np.ndarray, k: int, rng: np.random.RandomState, sum_up: SumUp
) -> tuple[np.ndarray, Statistics]:
    """Return k centres, and the sums about them of the samples that each is nearest to."""
    centres = _seed(X, k, rng)
    sums = sum_up(cluster_statistics, centres)
    for _ in range(_MOST_ITERATIONS):
        centres = (centres + sums.first / np.maximum(sums.mass, 1)[:, None]).astype(X.dtype)
        before, sums = sums, sum_up(cluster_statistics, centres)
        if sums.log_likelihood <= before.log_likelihood * (1 - _RELATIVE_GAIN):
            break
    return centres, sums


def _seed(X: np.ndarray, k: int, rng: np.random.RandomState) -> np.ndarray:
    """Greedy k-means++ on a sample: of a few candidates drawn ∝ distance², keep the best."""
    sample = X[rng.permutation(len(X))[: _SEEDING_ROWS_PER_CENTRE * max(k, 64)]]
    chosen = [0]
    nearest = squared_distances(sample, sample[:1]).ravel()
    for _ in range(1, k):
        cumulative = np.cumsum(nearest, dtype=np.float64)
        draws = rng.uniform(0, cumulative[-1], _CANDIDATES)
        candidates = np.searchsorted(cumulative[:-1], draws, side="right")
        outcomes = np.minimum(squared_distances(sample[candidates], sample), nearest)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(candidates[best])
        nearest = outcomes[best]
    return sample[chosen]
