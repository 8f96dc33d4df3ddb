"""Go through the user's photos, naming and counting those that cannot be read."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dpm._support.progress import progress
from dpm._support.tasks import run_tasks
from dpm.cli._console import count, note
from dpm.io import ImageError, check_image, read_class_folders, subfolder_groups
from dpm.photos import Answer, answer_each

_BLOCK = 32  # Photos decided together: few enough that rows appear steadily.


class LabelledPhotos(NamedTuple):
    """Parallel lists with one entry for each photo."""

    paths: list[str]
    labels: list[str]
    groups: list[str]

    def where(self, keep: Sequence[bool]) -> "LabelledPhotos":
        """Return the photos for which `keep` is true."""
        rows = [row for row, kept in enumerate(keep) if kept]
        return LabelledPhotos(*([column[row] for row in rows] for column in self))


def list_photos(folder: str) -> LabelledPhotos:
    """List the photos in a folder of class folders."""
    paths, labels = read_class_folders(folder)
    return LabelledPhotos(paths, labels, subfolder_groups(folder, paths))


class PhotoReader:
    """Reads photos as ``--strict``, ``--jobs`` and ``--scheduler`` ask."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._n_read = 0
        self._n_skipped = 0

    def locate(self, paths: Sequence[str]) -> list[str]:
        """Return paths for the library: a cluster's workers have working folders of their own."""
        return [str(Path(path).absolute()) if self._args.scheduler else path for path in paths]

    def readable(self, photos: LabelledPhotos) -> LabelledPhotos:
        """Drop the photos that cannot be decoded, before any long work depends on them."""
        errors = run_tasks(check_image, self.locate(photos.paths), n_jobs=self._args.jobs)
        checked = zip(progress(errors, "Checking", len(photos.paths)), photos.paths, strict=True)
        kept = photos.where([self._admit(path, error) for error, path in checked])
        self._require_any()
        for label in sorted(set(photos.labels) - set(kept.labels)):
            note(f"warning: no photo in the folder {label!r} could be read")
        return kept._replace(paths=self.locate(kept.paths))

    def answers(self, model: Any, paths: Sequence[str]) -> Iterator[Answer | ImageError]:
        """Yield the model's answer or the error for each photo, in constant memory."""
        for result, path in zip(answer_each(model, paths), paths, strict=True):
            self._admit(path, result if isinstance(result, ImageError) else None)
            yield result
        self._require_any()

    def report_skipped(self) -> None:
        """Give the count, last, where it will be seen."""
        if self._n_skipped:
            note(f"skipped {count(self._n_skipped, 'unreadable file')}")

    def _admit(self, path: str, error: ImageError | None) -> bool:
        if error is None:
            self._n_read += 1
            return True
        if self._args.strict:
            raise ImageError(error.reason, path)
        self._n_skipped += 1
        note(f"warning: skipping {path}: {error.reason}")
        return False

    def _require_any(self) -> None:
        if not self._n_read:
            raise ValueError(f"no photo could be read ({count(self._n_skipped, 'file')} tried)")
