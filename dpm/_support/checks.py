"""Checks of parameters. Each names the parameter, what it must be and what it is."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong value or type. As in scikit-learn, either base catches it."""


def check_whole(name: str, value: Any, low: int, high: float = math.inf) -> None:
    """Require an integer from `low` to `high`."""
    if not (_is(Integral, value) and low <= value <= high):
        _refuse(name, value, f"be a whole number {_span(low, high)}")


def check_between(name: str, value: Any, low: float, high: float = math.inf) -> None:
    """Require a number from `low` to `high`."""
    if not (_is(Real, value) and low <= value <= high):
        _refuse(name, value, f"be a number {_span(low, high)}")


def check_positive(name: str, value: Any, *, alternatives: Collection[str] = ()) -> None:
    """Require a finite number above zero, or one of the `alternatives`."""
    if isinstance(value, str) and value in alternatives:
        return
    if not (_is(Real, value) and 0 < float(value) < math.inf):
        choices = "".join(f"{choice!r} or " for choice in alternatives)
        _refuse(name, value, f"be {choices}a positive number")


def check_share(name: str, value: Any, *, allow_zero: bool = False) -> None:
    """Require a number between zero and one, and equal to neither."""
    if not (_is(Real, value) and (0 < value < 1 or (allow_zero and value == 0))):
        wanted = "be at least 0 and less than 1" if allow_zero else "lie between 0 and 1"
        _refuse(name, value, f"{wanted}, such as 0.05")


def check_flags(**flags: Any) -> None:
    """Require True or False of each."""
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            _refuse(name, value, "be True or False")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Require one of some names."""
    if not (isinstance(value, str) and value in choices):
        _refuse(name, value, f"be one of {', '.join(map(repr, choices))}")


def check_type(name: str, value: Any, kind: Any, wanted: str) -> None:
    """Require an instance of `kind`, which the message calls `wanted`."""
    if not isinstance(value, kind):
        _refuse(name, value, f"be {wanted}")


def listed(name: str, values: Any, most: int) -> Sequence[Any]:
    """The entries of a parameter that must have 1 to `most` of them."""
    entries = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(entries, Sequence) or not 1 <= len(entries) <= most:
        _refuse(name, entries, f"be a sequence of 1 to {most} numbers")
    return entries


def _is(kind: Any, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"


def _refuse(name: str, value: Any, wanted: str) -> NoReturn:
    raise ParameterError(f"{name} must {wanted}, got {value!r}.")
