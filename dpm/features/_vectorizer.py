"""From images to one vector each."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from dpm._support.checks import check_flags
from dpm._support.kinds import saved_as
from dpm._support.memory import collect_rows
from dpm._support.progress import progress
from dpm._support.seeding import seeded
from dpm._support.state import expect
from dpm._support.tasks import run_tasks
from dpm.features._describer import ImageDescriber
from dpm.features._presets import stages
from dpm.features.encoding import FisherEncoder
from dpm.features.local import (
    N_SYMMETRIES,
    DenseSIFT,
    LocalFeatures,
    describe_with_colours,
    under_symmetries,
)
from dpm.features.networks import PretrainedEmbedding
from dpm.io import ImageError, as_image

_MOST_CODEBOOK_IMAGES = 500
_IMAGES_IN_BLOCK = 64
_DESCRIPTORS_FOR_FOREIGN_ENCODER = 100_000


@saved_as("image-vectorizer", fitted=("features_", "encoder_"))
class ImageVectorizer(TransformerMixin, BaseEstimator):
    """Turn images (paths, arrays or PIL images) into vectors, one image at a time.

    Descriptors are never all in memory: the codebook is fitted on a sample of them from at most
    500 images, and each image is then described, encoded and dropped. A sample of `DenseSIFT`
    descriptors is first mirrored, turned and inverted at random, so that the codebook does not
    single out the images that it was fitted on.

    Parameters
    ----------
    preset : {"dense", "accurate", "paper", "dinov2", "scene"}, default "dense"
    features : transformer, optional
        From a list of images to an array of descriptors for each, or straight to one row for
        each, which is then not encoded. By default the preset's. One from another library is
        given RGB arrays, and is fitted on at most 500 of them.
    encoder : transformer, optional
        From a list of descriptor arrays to one row for each. By default the preset's.
    mirror : bool, default False
        Blend each image's vector with its mirror image's, so that left and right don't matter.
    n_jobs : int, optional
        Images worked on at once, as joblib tasks. By default one for each core.
    random_state : int or RandomState, optional

    Attributes
    ----------
    features_ : transformer
    encoder_ : transformer or None
    """

    def __init__(
        self,
        preset: str = "dense",
        *,
        features: Any = None,
        encoder: Any = None,
        mirror: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.features = features
        self.encoder = encoder
        self.mirror = mirror
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, images: Iterable[Any], y: Any = None) -> Self:
        """Fit the codebook, if the features need one."""
        check_flags(mirror=self.mirror)
        images = image_list(images)
        rng = check_random_state(self.random_state)
        features, encoder = stages(self.preset)
        chosen = np.sort(rng.permutation(len(images))[:_MOST_CODEBOOK_IMAGES])
        seeds = rng.randint(2**31, size=len(chosen))
        sample = [
            (number, images[number], seed) for number, seed in zip(chosen, seeds, strict=True)
        ]
        seed = rng.randint(2**31)

        if self.features is not None:
            features = seeded(self.features, seed)
        needs_fit = not isinstance(features, ImageDescriber | PretrainedEmbedding)
        features.fit([as_image(images[number]) for number in chosen] if needs_fit else None)
        if self.encoder is not None:
            encoder = self.encoder
        elif self.features is not None and _gives_vectors(features, images[0]):
            encoder = None
        elif not hasattr(features, "describe") and self.features is not None:
            encoder = FisherEncoder()  # The presets' encoders need positions, and SIFT's width.
        if encoder is not None:
            encoder = self._fit_encoder(features, seeded(encoder, seed), sample)
        self.features_, self.encoder_ = features, encoder
        return self

    def transform(self, images: Iterable[Any]) -> np.ndarray:
        """Return a float32 matrix of one row per image, memory-mapped past the memory budget."""
        images = image_list(images)
        return collect_rows(_vectors(self, images), len(images))

    def transform_each(self, images: Iterable[Any]) -> Iterator[np.ndarray | ImageError]:
        """Yield each image's vector, or the `ImageError` that says why it has none."""
        check_is_fitted(self, "features_")
        images = image_list(images)
        size = getattr(self.features_, "batch_size", 1)
        batches = (images[start : start + size] for start in range(0, len(images), size))
        shared = self.features_, self.encoder_, self.mirror
        results = chain.from_iterable(self._run(_vectorize, batches, *shared))
        return iter(progress(results, "Encoding photos", len(images)))

    def _fit_encoder(self, features: Any, encoder: Any, sample: list[Any]) -> Any:
        total = getattr(encoder, "max_samples", _DESCRIPTORS_FOR_FOREIGN_ENCODER)
        parts = self._run(_sample, sample, features, encoder, max(1, total // len(sample)))
        return encoder.fit(list(progress(parts, "Sampling descriptors", len(sample))))

    def _run(self, task: Any, items: Iterable[Any], features: Any, *shared: Any) -> Iterator[Any]:
        # A network has threads of its own, and a stranger's transformer may not bear ours.
        prefer: Any = "threads" if hasattr(features, "describe") else "processes"
        return run_tasks(task, items, features, *shared, n_jobs=self.n_jobs, prefer=prefer)

    def _check_state(self) -> None:
        expect(isinstance(self.mirror, bool | np.bool_), "mirror to be true or false")
        expect(isinstance(self.features_, ImageDescriber | PretrainedEmbedding), "image features")
        expect(isinstance(self.encoder_, FisherEncoder | None), "a Fisher encoder or none")


def image_list(images: Iterable[Any]) -> list[Any]:
    """The images as a list, refusing a lone image, whose rows or letters would pass for many."""
    is_lone_array = isinstance(images, np.ndarray) and (
        images.ndim == 2 or (images.ndim == 3 and images.shape[2] in (1, 3, 4))
    )
    if is_lone_array or isinstance(images, str | bytes | os.PathLike | Image.Image):
        raise ValueError("Expected a list of images. Write [image] for a single one.")
    if hasattr(images, "columns"):
        raise ValueError("Expected a list of images, not a table. Pass its column of paths.")
    listed = list(images)
    if not listed:
        raise ValueError("Expected at least one image, but the list is empty.")
    return listed


def vector_blocks(vectorizer: ImageVectorizer, images: Iterable[Any]) -> Iterator[np.ndarray]:
    """The rows of ``vectorizer.transform(images)``, a few at a time."""
    vectors = _vectors(vectorizer, images)
    while block := list(islice(vectors, _IMAGES_IN_BLOCK)):
        yield np.stack(block)


def _vectors(vectorizer: ImageVectorizer, images: Iterable[Any]) -> Iterator[np.ndarray]:
    # The iterator has no name, so that a traceback cannot keep it and its workers alive.
    for number, result in enumerate(vectorizer.transform_each(images)):
        if isinstance(result, ImageError):
            raise _numbered(result, number)
        yield result


def _numbered(error: ImageError, number: int) -> ImageError:
    """An image in memory has no name but its place in the list."""
    return error if error.path else ImageError(f"image {number}: {error.reason}")


def _gives_vectors(features: Any, image: Any) -> bool:
    return np.ndim(features.transform([as_image(image)])[0]) == 1


def _describe(features: Any, encoder: Any, image: Any) -> Any:
    """One image's descriptors, in the form that the encoder takes."""
    if not hasattr(features, "describe"):
        return features.transform([as_image(image)])[0]
    if not isinstance(encoder, FisherEncoder):
        return features.describe(image)[0]
    if encoder.use_colours:
        return describe_with_colours(features, image)
    return features.describe(image)


def _sample(features: Any, encoder: Any, count: int, item: tuple[int, Any, int]) -> Any:
    number, image, seed = item
    try:
        local = LocalFeatures.of(_describe(features, encoder, image))
    except ImageError as error:
        raise _numbered(error, number) from None
    rng = np.random.default_rng(seed)
    sample = local.sample(count, rng)
    if isinstance(features, DenseSIFT):
        sample = under_symmetries(sample, rng.integers(N_SYMMETRIES, size=len(sample.descriptors)))
    return sample if isinstance(encoder, FisherEncoder) else sample.descriptors


def _vectorize(
    features: Any, encoder: Any, mirror: bool, batch: list[Any]
) -> list[np.ndarray | ImageError]:
    try:
        vectors = _encode(features, encoder, batch)
    except ImageError as error:
        if len(batch) == 1:
            return [ImageError(error.reason, error.path)]  # Its traceback would hold the pixels.
        return [_vectorize(features, encoder, mirror, [image])[0] for image in batch]
    if not mirror:
        return vectors
    side = getattr(features, "max_side", None)
    mirrored = [as_image(image, max_side=side)[:, ::-1] for image in batch]
    return list(map(_blend, vectors, _encode(features, encoder, mirrored)))


def _encode(features: Any, encoder: Any, batch: list[Any]) -> list[Any]:
    if encoder is None and hasattr(features, "describe"):
        vectors = [features.describe(image) for image in batch]
    elif encoder is None:
        side = getattr(features, "max_side", None)
        vectors = features.transform([as_image(image, max_side=side) for image in batch])
    elif isinstance(encoder, FisherEncoder):
        vectors = [encoder._encode(_describe(features, encoder, image)) for image in batch]
    else:
        vectors = encoder.transform([_describe(features, encoder, image) for image in batch])
    if any(isinstance(vector, tuple) or np.ndim(vector) != 1 for vector in vectors):
        raise ValueError(f"{type(features).__name__} gives descriptors, so it needs an encoder")
    return [np.asarray(vector, dtype=np.float32) for vector in vectors]


def _blend(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The direction of a + b at their mean length, so that unit vectors stay unit vectors."""
    length_a, length_b, length = (np.sqrt(np.square(vector).sum()) for vector in (a, b, a + b))
    return (a + b) * ((length_a + length_b) / (2 * length)) if length else a + b
