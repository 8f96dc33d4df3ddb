"""The decision options that all open-set estimators share."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

from sklearn.exceptions import NotFittedError

from dpm._support.checks import check_choice, check_flags, check_share
from dpm._support.choices import RULES, THRESHOLD_OPTIONS
from dpm.open_set.calibration import MIN_CLASSES


def check_options(rule: Any, rate: Any, share: Any, per_class: Any) -> None:
    """Raise ValueError unless the options are valid and go together."""
    check_choice("rule", rule, RULES)
    if rate is not None:
        check_share("false_reject_rate", rate)
    if share is not None:
        check_share("unknown_share", share, allow_zero=True)
    check_flags(per_class=per_class)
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


def follow_threshold_options(model: Any, changed: Collection[str]) -> None:
    """After ``set_params``, move a fitted model's threshold to where its options now say.

    ``set_params`` must accept anything, since a new fit may follow. So this warns where
    ``set_threshold`` would raise.
    """
    if set(changed).isdisjoint(THRESHOLD_OPTIONS):
        return
    options = {name: getattr(model, name) for name in THRESHOLD_OPTIONS if hasattr(model, name)}
    try:
        model.set_threshold(**options)
    except NotFittedError:
        pass
    except ValueError as error:
        warnings.warn(f"The model keeps its threshold until the next fit. {error}", stacklevel=3)
