"""The tasks of a vectorizer: what is done to one photo, or to one small batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dpm.features._cache import Shelf
from dpm.features._views import View
from dpm.features.local import LocalFeatures
from dpm.io import ImageError, as_image, content_key, prescaled, reading_for_old_model


class PhotoTasks:
    """Gives each photo the vectors of all `views`, end to end, from one decoding if `shared`."""

    def __init__(
        self, views: Sequence[View], *, mirror: bool, prescale: bool, shared: bool
    ) -> None:
        self.views, self.mirror, self.prescale, self.shared = views, mirror, prescale, shared
        sides = [view.extractor.max_side for view in views]
        self.max_side = None if None in sides else max(filter(None, sides))
        how = prescale, self.max_side, shared, mirror
        self.shelves = [Shelf.of(view.features, view.encoder, how) for view in views]

    def vectors(self, batch: Sequence[Any]) -> list[np.ndarray | ImageError]:
        """Each image's vector, or the reason why it has none."""
        try:
            with reading_for_old_model(not self.prescale):  # Every later model prescales.
                return list(map(np.concatenate, zip(*self.vectors_by_view(batch), strict=True)))
        except ImageError as error:
            if len(batch) == 1:  # A new error, since the traceback would hold the pixels.
                return [ImageError(error.reason, error.path)]
            return [self.vectors([image])[0] for image in batch]

    def vectors_by_view(self, batch: Sequence[Any]) -> list[list[np.ndarray]]:
        """For each view, each image's vector. No image is decoded unless the cache lacks it."""
        keys = list(map(content_key, batch)) if any(self.shelves) else []
        decoded: list[Any] = []
        results = []
        for view, shelf in zip(self.views, self.shelves, strict=True):
            kept = [found[0] for key in keys if shelf and (found := shelf.get(key))]
            if len(kept) < len(batch):
                decoded = decoded or list(map(self._decode, batch))
                kept = view.vectors(decoded, self.mirror)
                if shelf:
                    for key, vector in zip(keys, kept, strict=True):
                        shelf.put([vector], key)
            results.append(list(map(view.as_part, kept)))
        return results

    def codebook_samples(self, n_images: int, item: tuple[int, Any, int]) -> list[LocalFeatures]:
        """For each view that has an encoder, one numbered image's share of its descriptors."""
        number, image, seed = item
        samples, decoded = [], None
        try:
            key = (content_key(image), n_images, int(seed)) if any(self.shelves) else ()
            for view, shelf in zip(self.views, self.shelves, strict=True):
                if view.encoder is None:
                    continue
                if shelf and (found := shelf.get(*key)):
                    samples.append(LocalFeatures(*found))
                    continue
                decoded = self._decode(image) if decoded is None else decoded
                samples.append(view.codebook_sample(decoded, n_images, seed))
                if shelf:
                    shelf.put([part for part in samples[-1] if part is not None], *key)
        except ImageError as error:
            raise numbered(error, number) from None
        return samples

    def _decode(self, image: Any) -> Any:
        if self.prescale:
            image = prescaled(image, self.max_side)
        # A view that decodes for itself is spared the colours if it is grey.
        return as_image(image, max_side=self.max_side) if self.shared else image


def numbered(error: ImageError, number: int) -> ImageError:
    """An image in memory has no name but its place in the list."""
    return error if error.path else ImageError(f"image {number}: {error.reason}")
