"""What the transformers that describe each image by a fixed recipe have in common."""

import os
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from dpm._parallel import run_tasks

LARGEST_SIDE = 4096


class ImageDescriber(TransformerMixin, BaseEstimator):
    """A transformer of images that learns nothing."""

    def fit(self, images: Any = None, y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn."""
        self._check_state()
        return self

    def describe(self, image: Any) -> Any:
        raise NotImplementedError

    def _check_state(self) -> None:
        raise NotImplementedError

    def _describe_all(self, images: Iterable[Any]) -> list[Any]:
        if isinstance(images, str | bytes | os.PathLike | Image.Image):
            raise TypeError("transform takes a sequence of images; for one image, use describe")
        return list(run_tasks(type(self).describe, images, self))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        return tags


def check_whole(name: str, value: Any, low: int, high: int) -> None:
    if not _is_between(value, Integral, low, high):
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if not _is_between(value, Real, low, high):
        raise ValueError(f"{name} must be a number from {low} to {high}, not {value!r}")


def check_flags(**flags: Any) -> None:
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r}")


def listed(name: str, values: Any, most: int) -> Sequence[Any]:
    """The entries of a parameter that must have 1 to `most` of them."""
    entries = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(entries, Sequence) or not 1 <= len(entries) <= most:
        raise ValueError(f"{name} must be a sequence of 1 to {most} numbers, not {entries!r}")
    return entries


def _is_between(value: Any, kind: Any, low: float, high: float) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and low <= value <= high
