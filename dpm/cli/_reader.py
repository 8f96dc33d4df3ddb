"""Go through the user's samples, naming and counting the photos that cannot be read."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from dpm._support.memory import allocate, paged
from dpm._support.progress import progress
from dpm._support.tasks import run_tasks
from dpm.cli._console import count, note
from dpm.cli._samples import Samples
from dpm.io import ImageError, check_image, image_list
from dpm.photos import Answer, answer_each


class Reader:
    """Reads photos as ``--strict`` and ``--jobs`` ask. Rows of numbers pass through."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._n_read = 0
        self.skipped: list[tuple[str, str]] = []

    def readable(self, samples: Samples) -> Samples:
        """Drop the photos that cannot be decoded, before any long work depends on them."""
        if samples.rows is not None:
            return samples
        errors = run_tasks(check_image, image_list(samples.names), n_jobs=self._args.jobs)
        checked = zip(progress(errors, "Checking", len(samples.names)), samples.names, strict=True)
        kept = samples.where([self._admit(path, error) for error, path in checked])
        self._require_any()
        for label in sorted(set(samples.labels) - set(kept.labels)):
            note(f"warning: no photo labelled {label!r} could be read")
        return kept

    def answers(self, model: Any, samples: Samples) -> Iterator[Answer | ImageError]:
        """Yield the model's answer or the error for each sample, in constant memory."""
        for result, name in zip(answer_each(model, samples.items), samples.names, strict=True):
            self._admit(name, result)
            yield result
        self._require_any()

    def vectors(self, model: Any, samples: Samples) -> tuple[np.ndarray, list[ImageError | None]]:
        """The vectors of the samples that can be read, and each sample's error if it has one."""
        if samples.rows is not None:
            return samples.rows, [None] * len(samples.names)
        vectors = allocate((len(samples.names), model.classifier_.n_features_in_), np.float32)
        errors, filled = [], 0
        results = model.vectorizer_.transform_each(samples.names)
        for result, path in zip(results, samples.names, strict=True):
            errors.append(None if self._admit(path, result) else result)
            if errors[-1] is None:
                with paged(vectors):
                    vectors[filled] = result
                filled += 1
        self._require_any()
        return vectors[:filled], errors

    def report_skipped(self) -> None:
        """Give the count, last, where it will be seen."""
        if self.skipped:
            note(f"skipped {count(len(self.skipped), 'unreadable file')}")

    def _admit(self, path: str, result: Any) -> bool:
        if not isinstance(result, ImageError):
            self._n_read += 1
            return True
        if self._args.strict:
            raise ImageError(result.reason, path)
        self.skipped.append((path, result.reason))
        note(f"warning: skipping {path}: {result.reason}")
        return False

    def _require_any(self) -> None:
        if not self._n_read:
            raise ValueError(f"no photo could be read ({count(len(self.skipped), 'file')} tried)")
