"""Rejections with a bound on the share of them that are known samples."""

import numpy as np

_STOREY_CUT = 0.5


def discoveries(p_values: np.ndarray, rate: float) -> np.ndarray:
    """Mark rejections of which a share of at most `rate` are known samples, on average.

    This is Benjamini and Hochberg's rule, with Storey's estimate of how many samples are known.
    """
    ascending = np.sort(p_values)
    n_known = min(((p_values > _STOREY_CUT).sum() + 1) / (1 - _STOREY_CUT), len(p_values))
    passing = ascending[ascending * n_known <= rate * np.arange(1, len(p_values) + 1)]
    return p_values <= min(passing.max(initial=0.0), _STOREY_CUT)
