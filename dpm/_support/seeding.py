"""Handing one seed down to the estimators inside another."""

from typing import Any

from sklearn.base import clone


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which every ``random_state`` left at None is `seed`."""
    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        unset = [
            name
            for name, value in copy.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        copy.set_params(**dict.fromkeys(unset, seed))
    return copy
