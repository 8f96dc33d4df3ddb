"""What the transformers that describe each image by a fixed recipe have in common."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from dpm._support.geometry import Geometry
from dpm._support.tasks import run_tasks
from dpm.io import image_list

LARGEST_SIDE = 4096


class ImageDescriber(TransformerMixin, BaseEstimator):
    """An `Extractor` that learns nothing. A subclass has a `max_side`, and can `describe`."""

    batch_size = 1
    thread_safe = True
    geometry: Geometry | None = None

    def fit(self, images: Any = None, y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn."""
        self._check_state()
        return self

    def describe(self, image: Any) -> Any:
        raise NotImplementedError

    def extract(self, images: Sequence[Any]) -> list[Any]:
        """What `describe` gives for each image."""
        return [self.describe(image) for image in images]

    def _check_state(self) -> None:
        raise NotImplementedError

    def _describe_all(self, images: Iterable[Any]) -> list[Any]:
        if isinstance(images, str | bytes | os.PathLike | Image.Image):
            raise TypeError("transform takes a sequence of images; for one image, use describe")
        images = images if isinstance(images, np.ndarray) else list(images)
        listed = image_list(images) if len(images) else []
        return list(run_tasks(type(self).describe, listed, self))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        return tags
