"""Settings that come from the environment."""

import os


def positive_integer(variable: str) -> int | None:
    """The value of an environment variable, or None where it is unset or empty."""
    text = os.environ.get(variable, "").strip()
    if not text:
        return None
    if not text.isdecimal() or int(text) == 0:
        raise ValueError(f"{variable} must be a positive whole number, not {text!r}")
    return int(text)
