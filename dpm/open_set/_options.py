"""The decision options that all open-set estimators share."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from dpm._support.choices import RULES
from dpm.open_set._rehearsal import MIN_CLASSES


def check_options(rule: Any, false_reject_rate: Any, unknown_share: Any, per_class: Any) -> None:
    """Raise ValueError unless the options are valid and go together."""
    if not (isinstance(rule, str) and rule in RULES):
        raise ValueError(f"rule must be 'auto', 'paper' or 'counts', got {rule!r}.")
    rate, share = false_reject_rate, unknown_share
    if rate is not None and not (_is_number(rate) and 0 < rate < 1):
        raise ValueError(f"false_reject_rate must lie between 0 and 1, such as 0.05, got {rate!r}.")
    if share is not None and not (_is_number(share) and 0 <= share < 1):
        raise ValueError(f"unknown_share must be at least 0 and less than 1, got {share!r}.")
    if not isinstance(per_class, (bool, np.bool_)):
        raise ValueError(f"per_class must be True or False, got {per_class!r}.")
    if rate is not None and share is not None:
        raise ValueError(
            "Give false_reject_rate or unknown_share, not both: each sets the threshold."
        )
    if rule != "auto" and (rate is not None or share is not None):
        raise ValueError(
            f"rule={rule!r} is exact and has no threshold. false_reject_rate and unknown_share "
            "need rule='auto'."
        )
    if per_class and rate is None:
        raise ValueError("per_class=True holds false_reject_rate for each class, so give one too.")


def no_unknowns_error(n_classes: int) -> ValueError:
    """The error for an `unknown_share` with nothing to estimate its threshold from."""
    return ValueError(
        f"unknown_share is estimated by leaving known classes out, which needs at least "
        f"{MIN_CLASSES} classes that are each in several folds; there are {n_classes}. Use "
        "false_reject_rate instead, or give real unknown samples to fit or calibrate."
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
