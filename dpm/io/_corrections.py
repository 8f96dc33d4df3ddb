"""Warn where a photo is now read otherwise than when an old model was trained."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_for_old_model = ContextVar("for_old_model", default=False)


@contextmanager
def reading_for_old_model(is_old: bool) -> Iterator[None]:
    """Within this block, this thread reads photos for a model of format version 1, if `is_old`."""
    token = _for_old_model.set(is_old)
    try:
        yield
    finally:
        _for_old_model.reset(token)


def note_correction(trait: str) -> None:
    """Report that a photo has a `trait` which the release that wrote such models ignored."""
    if _for_old_model.get():
        warnings.warn(
            f"Some of these photos have {trait}, which dpm ignored when this model was trained. "
            "If its training photos had that too, its answers are now unreliable: train it again.",
            stacklevel=1,
        )
