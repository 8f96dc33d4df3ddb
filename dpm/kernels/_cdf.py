"""Look-ups in the Double Probability Model's tables. csrc/kernels/cdf.h has the mathematics."""

import numpy as np

from dpm import _core
from dpm._support.threads import n_threads


def cdf_log_probabilities(scores: np.ndarray, table: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """The logarithms of the K class probabilities and of the unknown's, for n x K `scores`."""
    return _core.cdf_log_probabilities(scores, table, is_own, n_threads())


def cdf_decide(
    scores: np.ndarray, table: np.ndarray, is_own: np.ndarray, rule: str
) -> tuple[np.ndarray, np.ndarray]:
    """Whether `rule` rejects each row, and the log of the ratio that it compares with one."""
    return _core.cdf_decide(scores, table, is_own, rule, n_threads())
