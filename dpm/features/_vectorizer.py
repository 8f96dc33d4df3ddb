"""From images to one vector each."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from dpm._support.checks import check_flags
from dpm._support.geometry import WIDEST_COMPACT, Span
from dpm._support.kinds import State, saved_as
from dpm._support.memory import collect_rows
from dpm._support.progress import progress
from dpm._support.seeding import seeded
from dpm._support.state import expect
from dpm._support.tasks import run_tasks
from dpm.features._foreign import as_encoder, as_extractor
from dpm.features._photo_tasks import PhotoTasks, numbered
from dpm.features._presets import find_preset
from dpm.features._views import View, is_vector
from dpm.features.encoding import FisherEncoder
from dpm.io import ImageError, image_list

_MOST_CODEBOOK_IMAGES = 500
_IMAGES_IN_BLOCK = 64


def _stages_to_view(state: State) -> State:
    """Version 1 had the two stages of one view."""
    if "features_" in state:
        state["views_"] = [View("photo", state.pop("features_"), state.pop("encoder_"))]
    return state


@saved_as(
    "image-vectorizer",
    fitted=("views_", "prescale_", "shared_decoding_"),
    implied={"prescale_": False, "shared_decoding_": False},
    migrations={1: _stages_to_view},
)
class ImageVectorizer(TransformerMixin, BaseEstimator):
    """Turn images (paths, arrays or PIL images) into vectors, one image at a time.

    Descriptors are never all in memory: the codebook is fitted on a sample of them from at most
    500 images, and each image is then described, encoded and dropped. A sample of `DenseSIFT`
    descriptors is first mirrored, turned and inverted at random, so that the codebook does not
    single out the images that it was fitted on.

    Parameters
    ----------
    preset : str, default "dense"
        The name of one or more views of a photo, whose vectors are laid end to end.
    features : transformer, optional
        From a list of images to an array of descriptors for each, or straight to one row for
        each, which is then not encoded. It replaces that of the preset's first view. One from
        another library is given RGB arrays, and is fitted on at most 500 of them.
    encoder : transformer, optional
        From a list of descriptor arrays to one row for each. It replaces the preset's first.
    mirror : bool, default False
        Blend each image's vector with its mirror image's, so that left and right don't matter.
    n_jobs : int, optional
        Images worked on at once, as joblib tasks. By default one for each core.
    random_state : int or RandomState, optional

    Attributes
    ----------
    features_ : transformer
    encoder_ : transformer or None
        The fitted stages of the first view.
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
        chosen = np.sort(rng.permutation(len(images))[:_MOST_CODEBOOK_IMAGES])
        seeds = rng.randint(2**31, size=len(chosen))
        sample = [(n, images[n], seed) for n, seed in zip(chosen, seeds, strict=True)]
        seed = rng.randint(2**31)

        views = self._unfitted_views(images[0], [images[n] for n in chosen], seed)
        tasks = PhotoTasks(views, mirror=False, prescale=True, shared=len(views) > 1)
        _fit_encoders(tasks, sample, self.n_jobs)
        if len(views) > 1:
            rows = tasks.vectors_by_view(images[:1])
            views = [view.sized_for(row, seed) for view, (row,) in zip(views, rows, strict=True)]
        self.views_, self.prescale_, self.shared_decoding_ = views, True, tasks.shared
        return self

    def transform(self, images: Iterable[Any]) -> np.ndarray:
        """Return a float32 matrix of one row per image, memory-mapped past the memory budget."""
        images = image_list(images)
        return collect_rows(_vectors(self, images), len(images))

    def transform_each(self, images: Iterable[Any]) -> Iterator[np.ndarray | ImageError]:
        """Yield each image's vector, or the `ImageError` that says why it has none."""
        check_is_fitted(self, "views_")
        images = image_list(images)
        size = max(view.extractor.batch_size for view in self.views_)
        batches = (images[start : start + size] for start in range(0, len(images), size))
        tasks = PhotoTasks(
            self.views_, mirror=self.mirror, prescale=self.prescale_, shared=self.shared_decoding_
        )
        results = chain.from_iterable(_run(PhotoTasks.vectors, batches, tasks, n_jobs=self.n_jobs))
        return iter(progress(results, "Encoding photos", len(images)))

    @property
    def features_(self) -> Any:
        return self.views_[0].features

    @property
    def encoder_(self) -> Any:
        return self.views_[0].encoder

    def _unfitted_views(self, first: Any, sample: list[Any], seed: int) -> list[View]:
        """The preset's views with the caller's stages in place. Only the encoders are unfitted."""
        views = find_preset(self.preset).views()
        if self.features is not None:
            views[0].features = seeded(self.features, seed)
        for view in views:
            view.extractor.fit(sample)
        if self.encoder is not None:
            next((v for v in views if v.encoder is not None), views[0]).encoder = self.encoder
        elif self.features is not None:
            description = as_extractor(views[0].features).extract([first])[0]
            if is_vector(description):
                views[0].encoder = None
            elif not isinstance(description, tuple):  # The presets' encoders need positions.
                views[0].encoder = FisherEncoder()
        for view in views:
            view.encoder = None if view.encoder is None else seeded(view.encoder, seed)
        return views

    def _check_state(self) -> None:
        check_flags(
            mirror=self.mirror, prescale_=self.prescale_, shared_decoding_=self.shared_decoding_
        )
        expect(isinstance(self.views_, list) and self.views_, "at least one view")
        for view in self.views_:
            expect(isinstance(view, View), "views")
            expect(len(self.views_) == 1 or view.width, "the width of each view")
            view._check_state()  # One from a migration has not been through the loader.


def with_views(vectorizer: ImageVectorizer, views: list[View]) -> ImageVectorizer:
    """A copy of a fitted vectorizer with other fitted views, which see photos as its own did."""
    changed = copy(vectorizer)
    changed.views_ = views
    return changed


def spans_of(vectorizer: ImageVectorizer, n_columns: int) -> list[Span]:
    """Which of the vectorizer's `n_columns` are each view's, and how they are to be compared."""
    spans = []
    for view in vectorizer.views_:
        width, geometry = view.width or n_columns, view.geometry
        if geometry is not None and width <= WIDEST_COMPACT:
            geometry = geometry._replace(diffuse=False)  # As with a tiny codebook.
        spans.append(Span(view.name, width, geometry, view.fitted_on, view.decoys()))
    return spans


def vector_blocks(vectorizer: ImageVectorizer, images: Iterable[Any]) -> Iterator[np.ndarray]:
    """The rows of ``vectorizer.transform(images)``, a few at a time."""
    vectors = _vectors(vectorizer, images)
    while block := list(islice(vectors, _IMAGES_IN_BLOCK)):
        yield np.stack(block)


def _vectors(vectorizer: ImageVectorizer, images: Iterable[Any]) -> Iterator[np.ndarray]:
    # The iterator has no name, so that a traceback cannot keep it and its workers alive.
    for number, result in enumerate(vectorizer.transform_each(images)):
        if isinstance(result, ImageError):
            raise numbered(result, number)
        yield result


def _fit_encoders(tasks: PhotoTasks, sample: list[Any], n_jobs: int | None) -> None:
    views = [view for view in tasks.views if view.encoder is not None]
    if not views:
        return
    parts = _run(PhotoTasks.codebook_samples, sample, tasks, len(sample), n_jobs=n_jobs)
    by_encoder = zip(*progress(parts, "Sampling descriptors", len(sample)), strict=True)
    for view, descriptors in zip(views, by_encoder, strict=True):
        as_encoder(view.encoder).fit(descriptors)
        view.fitted_on = len(sample)


def _run(
    task: Callable[..., Any], items: Iterable[Any], tasks: PhotoTasks, *more: Any, n_jobs: Any
) -> Iterator[Any]:
    in_threads = all(view.extractor.thread_safe for view in tasks.views)
    prefer: Any = "threads" if in_threads else "processes"
    return run_tasks(task, items, tasks, *more, n_jobs=n_jobs, prefer=prefer)
