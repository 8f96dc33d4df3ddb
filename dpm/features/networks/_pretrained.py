"""Embeddings from a pretrained network."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from dpm._support.checks import check_type, check_whole
from dpm._support.geometry import EMBEDDING
from dpm._support.kinds import saved_as
from dpm._support.memory import collect_rows
from dpm._support.optional import require
from dpm._support.state import expect, expect_array
from dpm.io import as_image

_LARGEST_SIZE = 1024
_LARGEST_BATCH = 1024
# Photos are loaded no larger than this many times the network's input, to bound a batch's memory.
_LOADED_SIDE = 4
# Devices and library versions round differently; other weights give quite another direction.
_SAME_WEIGHTS_COSINE = 0.999


@saved_as("pretrained-embedding", fitted=("fingerprint_",))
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
    thread_safe = False  # PyTorch has threads of its own.

    def __init__(
        self,
        model: str | os.PathLike[str] = "facebook/dinov2-small",
        *,
        revision: str | None = None,
        image_size: int = 224,
        batch_size: int = 16,
        device: str | None = None,
    ) -> None:
        self.model = model
        self.revision = revision
        self.image_size = image_size
        self.batch_size = batch_size
        self.device = device

    def fit(self, X: Any = None, y: None = None) -> Self:
        """Load the weights and record their fingerprint. Nothing is learnt from X."""
        self.fingerprint_ = self._network().fingerprint
        return self

    def transform(self, X: Sequence[Any]) -> np.ndarray:
        """Return a float32 matrix with one embedding for each image."""
        network = self._network()
        if hasattr(self, "fingerprint_") and not _agree(self.fingerprint_, network.fingerprint):
            raise ValueError(
                f"The weights at {os.fspath(self.model)!r} are not those that this model was "
                "trained with. Name the right ones with `model` and `revision`, or train again."
            )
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

    def _network(self) -> "_Network":
        self._check_parameters()
        return _load(os.fspath(self.model), self.revision, self.device, self.image_size)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _check_parameters(self) -> None:
        check_type("model", self.model, str | os.PathLike, "a name or a folder")
        check_type("revision", self.revision, str | None, "a branch, tag or commit")
        check_whole("image_size", self.image_size, 16, _LARGEST_SIZE)
        check_whole("batch_size", self.batch_size, 1, _LARGEST_BATCH)

    def _check_state(self) -> None:
        self._check_parameters()
        expect(isinstance(self.device, str | None), "a device's name")
        if hasattr(self, "fingerprint_"):
            expect_array(self.fingerprint_, "f", (None,))


class _Network(NamedTuple):
    module: Any
    mean: np.ndarray
    deviation: np.ndarray
    fingerprint: np.ndarray

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        torch = require("torch", "pretrained")
        scaled = (pixels.astype(np.float32) / 255 - self.mean) / self.deviation
        batch = torch.from_numpy(scaled.transpose(0, 3, 1, 2).copy()).to(self.module.device)
        with torch.inference_mode():
            output = self.module(pixel_values=batch)
        pooled = getattr(output, "pooler_output", None)
        if pooled is None:
            pooled = output.last_hidden_state[:, 0]
        return normalize(pooled.flatten(1).cpu().numpy())


@lru_cache(maxsize=2)
def _load(name: str, revision: str | None, device: str | None, size: int) -> _Network:
    torch, transformers = require("torch", "pretrained"), require("transformers", "pretrained")
    try:
        settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(
            name, revision=revision
        )
        module, report = transformers.AutoModel.from_pretrained(
            name,
            revision=revision,
            trust_remote_code=False,
            use_safetensors=True,
            output_loading_info=True,
        )
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot load the pretrained weights {name!r}: {error}") from error
    if any(key.startswith("pooler.") for key in report["missing_keys"]):
        module.pooler = None  # Classification checkpoints lack it, and it would be random.
    try:
        module = (
            module.float().eval().to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        )
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"Cannot use the device {device!r}: {error}") from error

    mean = np.asarray(settings.get("image_mean", 0), dtype=np.float32)
    deviation = np.asarray(settings.get("image_std", 1), dtype=np.float32)
    network = _Network(module, mean, deviation, fingerprint=np.empty(0))
    y, x, channel = np.ogrid[:size, :size, 1:4]
    pattern = (x * y * channel // 16 % 256).astype(np.uint8)
    return network._replace(fingerprint=network.embed(pattern[None])[0])


def _agree(recorded: np.ndarray, found: np.ndarray) -> bool:
    return recorded.shape == found.shape and recorded @ found > _SAME_WEIGHTS_COSINE
