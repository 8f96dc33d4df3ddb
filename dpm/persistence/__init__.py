"""Model files: a zip of plain arrays and a JSON manifest. Opening one never runs code."""

import os
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from dpm.io import atomic_write
from dpm.persistence._archive import ArchiveReader, write_archive
from dpm.persistence._manifest import ModelFileError, make_manifest, unwrap
from dpm.persistence._tree import Encoder, decode

__all__ = ["ModelFileError", "load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that every later release can open.

    The file appears only when it is complete: if saving fails, an older file at `path` is intact.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package, with no foreign estimator inside.
    path : str or path-like
        By convention it ends in ``.dpm``.

    Raises
    ------
    TypeError
        If the model holds something that the format cannot. Use skops or pickle for such models.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("the model comes first: dpm.save(model, path)")
    encoder = Encoder()
    node = encoder.encode(model, "model")
    check_is_fitted(model)
    with atomic_write(path) as file:
        write_archive(file, make_manifest(node), encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote.

    Only this package's own classes are built, and their shapes and ranges are checked.

    Raises
    ------
    dpm.ModelFileError
        A ``ValueError`` that names the file, if it is cut short, altered, not a model, or from a
        newer release.
    OSError
        If the file is missing or may not be read.
    """
    path = Path(path)
    if path.exists() and not path.is_file():
        raise ModelFileError(f"{path}: not a model file, but a folder or a device")
    with path.open("rb") as file:
        try:
            archive = ArchiveReader(file)
            node, version = unwrap(archive.manifest())
            model = decode(node, archive.array, version)
            check_is_fitted(model)
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from error.__cause__
        except MemoryError:
            raise
        except Exception as error:  # The zip, JSON and array readers each fail in their own ways.
            raise ModelFileError(f"{path}: the model file is damaged: {error}") from error
    return model
