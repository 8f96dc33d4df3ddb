"""Confidence intervals that stay honest on thirty photos, and when every answer is right."""

import math

import numpy as np
from scipy.special import ndtri

from dpm._support.intervals import Interval, wilson_interval

CONFIDENCE = 0.95
_Z = float(ndtri((1 + CONFIDENCE) / 2))


def wilson(share: float, n: int) -> Interval:
    """Wilson's interval, or NaNs where there is nothing to count.

    No mean of n values between 0 and 1 varies more than a share does, so it serves for those too.
    """
    if not n or math.isnan(share):
        return math.nan, math.nan
    return wilson_interval(share, n, _Z)


def f1_interval(hits: int, misses_and_false_alarms: int) -> Interval:
    """F1 is 2J / (1 + J), where J is the hits' share of all that is rare or is called so."""
    n = hits + misses_and_false_alarms
    low, high = wilson(hits / n if n else math.nan, n)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def accepted_unknown_interval(known: np.ndarray, unknown: np.ndarray, kept: float) -> Interval:
    """For the share of `unknown` scores above the threshold that keeps this share of the `known`.

    The threshold is itself uncertain, so each end is taken at the far end of the threshold's range.
    """
    if not len(known) or not len(unknown):
        return math.nan, math.nan
    ascending = np.concatenate([[-np.inf], np.sort(known), [np.inf]])
    least, most = wilson(kept, len(known))
    lenient = ascending[math.floor((1 - most) * (len(known) + 1))]
    strict = ascending[math.ceil((1 - least) * (len(known) + 1))]
    ends = (wilson(float(np.mean(unknown >= limit)), len(unknown)) for limit in (strict, lenient))
    return next(ends)[0], next(ends)[1]
