"""What a command works on: photos or numeric rows, with or without labels."""

import errno
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dpm._support.rows import blocks, take_rows
from dpm.cli._console import count, note
from dpm.cli._models import takes_photos
from dpm.io import (
    find_photo_files,
    is_row_file,
    read_folder_table,
    read_label_table,
    read_rows,
)


class Samples(NamedTuple):
    """Parallel lists with one entry for each sample. The names of photos are their paths."""

    names: list[str]
    labels: list[str]
    groups: list[str] | None = None
    rows: np.ndarray | None = None
    columns: list[str] | None = None

    @property
    def items(self) -> Any:
        """The samples as the library takes them."""
        return self.names if self.rows is None else self.rows

    @property
    def noun(self) -> str:
        return "photo" if self.rows is None else "row"

    def where(self, keep: Sequence[bool] | np.ndarray) -> "Samples":
        """Return the samples for which `keep` is true."""
        if all(keep):
            return self
        kept = np.flatnonzero(keep)
        return self._replace(
            names=[self.names[row] for row in kept],
            labels=self.labels and [self.labels[row] for row in kept],
            groups=self.groups and [self.groups[row] for row in kept],
            rows=None if self.rows is None else take_rows(self.rows, kept),
        )


def source_of(args: Namespace) -> str:
    """The file or folder that holds the labels, for messages."""
    source: str = args.labels or args.folder
    return source


def read_labelled(args: Namespace, model: Any = None) -> Samples:
    """The samples that DIR, ``--labels`` and their options name, in the form that `model` takes."""
    if args.folder is not None and is_row_file(args.folder):
        if args.labels is None and args.label_column is None:
            raise ValueError(
                f"{args.folder}: rows of numbers need --label-column NAME or --labels FILE. "
                f"If it lists photos, write: --labels {args.folder}"
            )
        _refuse_subfolders(args)
        return rows_for(model, args.folder, label_column=args.label_column, labels=args.labels)
    _require_photo_model(model)
    by_subfolder = getattr(args, "group_by", None) is not None
    if args.labels is not None:
        table = read_label_table(args.labels, root=args.folder, label_column=args.label_column)
        groups = _bursts(table.paths, table.labels, model) if by_subfolder else table.groups
        return Samples(table.paths, table.labels, groups)
    if args.label_column is not None:
        raise ValueError("--label-column needs a table: a file of rows in DIR's place, or --labels")
    table = read_folder_table(args.folder, args.classes_from or "top", has_bursts=by_subfolder)
    return Samples(table.paths, table.labels, table.groups if by_subfolder else None)


def read_unlabelled(args: Namespace, model: Any) -> Samples:
    """The samples under each PATH."""
    if not any(map(os.path.lexists, args.paths)):
        raise FileNotFoundError(errno.ENOENT, "no such file or folder", args.paths[0])
    if all(map(is_row_file, args.paths)):
        parts = [rows_for(model, path) for path in args.paths]
        if args.copy_to is not None:
            raise ValueError("--copy-to sorts photos, and these are rows of numbers")
        _refuse_subfolders(args)
        if len(parts) == 1:
            return parts[0]
        named = zip(args.paths, parts, strict=True)
        names = [f"{path}:{name}" for path, part in named for name in part.names]
        return Samples(names, [], rows=np.concatenate([part.items for part in parts]))
    _require_photo_model(model)
    paths = [photo for path in args.paths for photo in _photos_in(path, args.copy_to)]
    if not paths:
        raise ValueError(f"no images in {', '.join(args.paths)}")
    if getattr(args, "group_by", None) is None:
        return Samples(paths, [])
    # A photo that lies directly in a PATH belongs to no burst.
    tops = {str(Path(path)) for path in args.paths} | set(_parents(args.paths))
    bursts = zip(paths, _parents(paths), strict=True)
    return Samples(paths, [], [path if parent in tops else parent for path, parent in bursts])


def rows_for(model: Any, path: str, **labels: Any) -> Samples:
    """The rows in a file, with their columns in the order that the `model`, if any, expects."""
    if takes_photos(model):
        raise ValueError(
            f"{path} is taken for rows of numbers, but the model was trained on photos. Give "
            "photos or folders; a table of labelled photos goes after --labels"
        )
    names = getattr(model, "feature_names_in_", None)
    table = read_rows(path, columns=None if names is None else names.tolist(), **labels)
    if model is not None and table.X.shape[1] != model.n_features_in_:
        raise ValueError(
            f"{path} has {table.X.shape[1]} columns of numbers, "
            f"but the model was trained on {model.n_features_in_}"
        )
    for rows in blocks(table.X):
        if (empty := np.isnan(table.X[rows]).all(axis=1)).any():
            name = table.names[rows.start + empty.argmax()]
            raise ValueError(f"{path}: row {name} has no number at all. Fill it in, or remove it")
    return Samples(table.names, table.labels or [], table.groups, table.X, table.columns)


def _photos_in(path: str, copies: str | None) -> list[str]:
    """The photos under `path`, but for the `copies` that an earlier run has sorted inside it."""
    photos = find_photo_files(path)
    if copies is None or Path(path).resolve() not in Path(copies).resolve().parents:
        return photos
    inside = Path(path) / Path(copies).resolve().relative_to(Path(path).resolve())
    new = [photo for photo in photos if not Path(photo).is_relative_to(inside)]
    if len(new) < len(photos):
        note(f"passing over the {count(len(photos) - len(new), 'photo')} already in {copies}")
    return new


def _require_photo_model(model: Any) -> None:
    if model is not None and not takes_photos(model):
        raise ValueError(
            "the model was trained on rows of numbers and does not classify photos; "
            "give it a .npy or CSV file"
        )


def _refuse_subfolders(args: Namespace) -> None:
    if getattr(args, "group_by", None) is not None:
        raise ValueError("rows lie in no subfolders to --group-by; give the table a 'group' column")


def _bursts(paths: list[str], labels: list[str], model: Any) -> list[str]:
    """Each photo's folder. One that holds a whole class is no burst, as no fold could lack it."""
    parents = _parents(paths)
    n_folders = Counter(label for label, _ in set(zip(labels, parents, strict=True)))
    n_folders.update(() if model is None else map(str, model.classes_))
    for label, parent in sorted(set(zip(labels, parents, strict=True))):
        if n_folders[label] == 1 and Path(parent).name != label:
            note(
                f"warning: all photos of {label!r} lie in {parent}, so they count as independent. "
                "If they are one burst, the class will be known from that burst alone"
            )
    return [
        parent if n_folders[label] > 1 and Path(parent).name != label else path
        for path, label, parent in zip(paths, labels, parents, strict=True)
    ]


def _parents(paths: list[str]) -> list[str]:
    return [str(Path(path).parent) for path in paths]
