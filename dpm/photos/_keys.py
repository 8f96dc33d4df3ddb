"""Recognise photos by their content, and notice the pitfalls of meeting one twice."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpm._support.copies import seen_in_training
from dpm._support.rows import evenly_spaced
from dpm._support.tasks import run_tasks
from dpm.io import ImageError, content_key, image_list, listing
from dpm.photos._examples import Examples, vector_keys
from dpm.photos._neighbours import is_reference

_PROBES = 16


def content_keys(images: Sequence[Any], n_jobs: int | None = None) -> np.ndarray:
    """Each image's key. One that cannot be read gets none, and is reported where it is decoded."""
    return np.array(list(run_tasks(_key_or_nothing, image_list(images), n_jobs=n_jobs)), dtype=str)


def among_training_samples(model: Any, samples: Any) -> np.ndarray:
    """Mark the photos or rows that a model was trained on, as far as it remembers them."""
    if isinstance(samples, np.ndarray):
        with warnings.catch_warnings(action="ignore"):  # The caller has words of its own.
            return seen_in_training(samples, getattr(model, "fingerprints_", None), "")
    if model.examples_ is None:
        return np.zeros(len(samples), dtype=bool)
    return np.isin(content_keys(samples, model.n_jobs), model.examples_.keys)


def recognise_training_samples(model: Any, samples: Any) -> np.ndarray:
    """`among_training_samples`, also for the first release's photos, which have no keys.

    Those are known by their vectors. That takes a pass of its own, so a few photos are tried first.
    """
    seen = among_training_samples(model, samples)
    if isinstance(samples, np.ndarray) or getattr(model.classifier_, "references_", None) is None:
        return seen
    if model.examples_ is not None and (model.examples_.names != "").all():
        return seen
    probes = [samples[row] for row in evenly_spaced(len(samples), _PROBES)]
    return seen | (_known_by_vector(model, probes).any() and _known_by_vector(model, samples))


def warn_of_training_photos(model: Any, images: list[Any]) -> None:
    """A model knows its own training photos by heart, so they are no test."""
    if n_seen := int(among_training_samples(model, images).sum()):
        warnings.warn(
            f"The model was trained on {n_seen} of these {len(images)} photos, so the result is "
            "better than it will be on new ones. Test on other photos.",
            stacklevel=3,
        )


def warn_of_two_labels(examples: Examples) -> None:
    """One photo in two classes is a mistake in at least one of them."""
    labels = [*map(repr, examples.labels.tolist())]
    labels += ['"none of these"'] * (len(examples.keys) - len(labels))
    first: dict[str, int] = {}
    clashes = [
        (earlier, row)
        for row, key in enumerate(examples.keys.tolist())
        if labels[earlier := first.setdefault(key, row)] != labels[row]
    ]
    if clashes:
        earlier, row = clashes[0]
        warnings.warn(
            f"{len(clashes)} photo(s) are there under two labels, such as "
            f"{examples.names[row] or f'image {row}'}: {labels[earlier]} and {labels[row]}. "
            "An audit lists them all.",
            stacklevel=4,
        )


def warn_of_classes_of_one_photo(examples: Examples) -> None:
    """Copies of one photo would vouch for each other, and the class would seem perfect."""
    different = set(zip(examples.labels.tolist(), examples.keys.tolist(), strict=False))
    sizes = Counter(label for label, _ in different)
    if lonely := sorted(label for label, size in sizes.items() if size == 1):
        warnings.warn(
            f"All photos of {listing(lonely)} are copies of one, so the model knows that photo "
            "alone, and is too sure of itself. Add different photos.",
            stacklevel=5,
        )


def _known_by_vector(model: Any, images: list[Any]) -> np.ndarray:
    keys = set() if model.examples_ is None else set(model.examples_.keys.tolist())
    return np.array(
        [
            not isinstance(vector, ImageError)
            and (vector_keys(vector[None])[0] in keys or is_reference(model.classifier_, vector))
            for vector in model.vectorizer_.transform_each(images)
        ]
    )


def _key_or_nothing(image: Any) -> str:
    try:
        return content_key(image)
    except ImageError:
        return ""
