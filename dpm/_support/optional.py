"""Packages that come with an extra."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{module} is needed for this and could not be imported ({error}). Install the "
            f"{extra!r} extra: pip install 'dpm-openset[{extra}]', or in a clone of the project, "
            f"pip install '.[{extra}]'"
        ) from error
