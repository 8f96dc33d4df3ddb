"""Embeddings from a pretrained network."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from dpm._support.checks import check_choice, check_type, check_whole
from dpm._support.geometry import EMBEDDING
from dpm._support.kinds import saved_as
from dpm._support.memory import collect_rows
from dpm._support.state import expect, expect_array
from dpm.features.networks._checkpoint import DINOV2, DINOV2_REVISION
from dpm.features.networks._loading import Loaded, Request, load
from dpm.features.networks._pooling import POOLINGS
from dpm.io import as_image

_LARGEST_SIZE = 1024
_LARGEST_BATCH = 1024
# Photos are loaded no larger than this many times the network's input, to bound a batch's memory.
_LOADED_SIDE = 4
# Devices and library versions round differently; other weights give quite another direction.
_SAME_WEIGHTS_COSINE = 0.999


@saved_as(
    "pretrained-embedding",
    fitted=("fingerprint_", "revision_", "precision_", "heeds_switches_"),
    implied={
        "pooling": "output",
        "precision": "float32",
    },
)
class PretrainedEmbedding(TransformerMixin, BaseEstimator):
    """Describe each image by a pretrained network's pooled output, scaled to unit length.

    Needs the ``pretrained`` extra. The whole image is resized to a square, without cropping.
    A saved model holds the weights' name and fingerprint, not the weights. Only safetensors
    weights of architectures built into ``transformers`` are loaded, so no foreign code runs.

    Parameters
    ----------
    model : str or path, default "facebook/dinov2-small"
        A name on the Hugging Face hub, or a folder written by ``save_pretrained``.
    revision : str, optional
        A branch, tag or commit on the hub.
    image_size : int, default 224
    batch_size : int, default 16
    device : str, optional
        A torch device, such as "cpu" or "cuda:1". By default CUDA if there is one.

    Attributes
    ----------
    fingerprint_ : array
        The embedding of a fixed pattern. Weights that give another are refused.
    """

    geometry = EMBEDDING
    thread_safe = True

    def __init__(
        self,
        model: str | os.PathLike[str] = "facebook/dinov2-small",
        *,
        revision: str | None = None,
        image_size: int = 224,
        batch_size: int = 16,
        device: str | None = None,
        pooling: str = "output",
        precision: str = "auto",
    ) -> None:
        self.model = model
        self.revision = revision
        self.image_size = image_size
        self.batch_size = batch_size
        self.device = device
        self.pooling = pooling
        self.precision = precision

    def fit(self, X: Any = None, y: None = None) -> Self:
        """Load the weights and record their fingerprint. Nothing is learnt from X."""
        network, commit = load(self._request())
        self.fingerprint_ = network.fingerprint.copy()
        self.revision_ = commit
        self.precision_ = network.precision
        self.heeds_switches_ = True
        return self

    def transform(self, X: Sequence[Any]) -> np.ndarray:
        """Return a float32 matrix with one embedding for each image."""
        network = self._load().network
        images = list(X)
        batches = (images[i : i + self.batch_size] for i in range(0, len(images), self.batch_size))
        pixels = (np.stack([self._square(image) for image in batch]) for batch in batches)
        return collect_rows((row for batch in pixels for row in network.embed(batch)), len(images))

    def extract(self, images: Sequence[Any]) -> Sequence[np.ndarray]:
        """The rows of `transform`, for a view."""
        return list(self.transform(images))

    @property
    def max_side(self) -> int:
        """Larger images are scaled down to this before anything else."""
        return _LOADED_SIDE * self.image_size

    def _square(self, image: Any) -> np.ndarray:
        photo = Image.fromarray(as_image(image, max_side=self.max_side))
        return np.asarray(photo.resize((self.image_size,) * 2, Image.Resampling.BICUBIC))

    def _request(self) -> Request:
        self._check_parameters()
        name = os.fspath(self.model)
        revision = self.revision or (DINOV2_REVISION if name == DINOV2 else None)
        device = None if self.device is None else str(self.device)
        return Request(name, revision, self.image_size, self.pooling, self.precision, device, True)

    def _load(self) -> Loaded:
        request = self._request()
        if not hasattr(self, "fingerprint_"):
            return load(request)
        loaded = load(
            request._replace(
                revision=request.revision or getattr(self, "revision_", None),
                precision=getattr(self, "precision_", self.precision),
                heed_switches=getattr(self, "heeds_switches_", False),
            )
        )
        if not _agree(self.fingerprint_, loaded.network.fingerprint):
            raise ValueError(
                f"The weights at {request.name!r} are not those that this model was "
                "trained with. Name the right ones with `model` and `revision`, or train again."
            )
        return loaded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _check_parameters(self) -> None:
        check_type("model", self.model, str | os.PathLike, "a name or a folder")
        check_type("revision", self.revision, str | None, "a branch, tag or commit")
        check_whole("image_size", self.image_size, 16, _LARGEST_SIZE)
        check_whole("batch_size", self.batch_size, 1, _LARGEST_BATCH)
        check_choice("pooling", self.pooling, POOLINGS)
        check_choice("precision", self.precision, ("auto", "int8", "float32"))

    def _check_state(self) -> None:
        self._check_parameters()
        expect(isinstance(self.device, str | None), "a device's name")
        if hasattr(self, "fingerprint_"):
            expect_array(self.fingerprint_, "f", (None,))


def _agree(recorded: np.ndarray, found: np.ndarray) -> bool:
    return recorded.shape == found.shape and recorded @ found > _SAME_WEIGHTS_COSINE
