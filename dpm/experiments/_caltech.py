"""Find Caltech101 on disk, or download it."""

from __future__ import annotations

import os
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

from dpm._support.optional import require
from dpm.io import read_class_folders

URL = "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip"
CHECKSUM = "md5:3138e1922a9193bfa496528edbbc45d0"

_TOP_FOLDER = "101_ObjectCategories"
_INNER_ARCHIVE = f"caltech-101/{_TOP_FOLDER}.tar.gz"
_CLUTTER = "BACKGROUND_Google"


def read_caltech101(folder: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """List the photos and labels, leaving out the folder of clutter, which is not a class."""
    nested = Path(folder, _TOP_FOLDER)
    paths, labels = read_class_folders(nested if nested.is_dir() else folder)
    kept = [i for i, label in enumerate(labels) if label != _CLUTTER]
    return [paths[i] for i in kept], [labels[i] for i in kept]


def fetch_caltech101(
    cache: str | os.PathLike[str] | None = None, *, url: str = URL, checksum: str = CHECKSUM
) -> Path:
    """Return the folder of Caltech101's classes in the user's cache, downloading it once."""
    pooch = require("pooch", "reproduce")
    root = Path(cache or os.environ.get("DPM_CACHE_DIR") or pooch.os_cache("dpm"))
    target = root / "caltech101"
    if target.is_dir():
        return target
    root.mkdir(parents=True, exist_ok=True)
    # The folder gets its name last, so that one which exists is complete.
    with tempfile.TemporaryDirectory(prefix=".download-", dir=root) as staging:
        try:
            archive = pooch.retrieve(url, checksum, "archive.zip", staging, progressbar=True)
            _unpack(archive, Path(staging, "photos"))
        except (OSError, ValueError, KeyError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise OSError(
                f"Caltech101 could not be fetched from {url}: {error}\n"
                "Try again, or download it yourself and give its folder with --data."
            ) from error
        if not target.is_dir():  # Another process may have been faster.
            Path(staging, "photos").rename(target)
    return target


def _unpack(archive: str, target: Path) -> None:
    """Copy out the files named TOP/class/photo; links and other paths are never created."""
    with (
        zipfile.ZipFile(archive) as outer,
        outer.open(_INNER_ARCHIVE) as packed,
        tarfile.open(fileobj=packed, mode="r|gz") as inner,
    ):
        for member in inner:
            parts = PurePosixPath(member.name).parts
            is_photo = len(parts) == 3 and parts[0] == _TOP_FOLDER and ".." not in parts
            if is_photo and member.isfile() and (source := inner.extractfile(member)):
                (target / parts[1]).mkdir(parents=True, exist_ok=True)
                with (target / parts[1] / parts[2]).open("wb") as photo:
                    shutil.copyfileobj(source, photo)
    if not target.is_dir():
        raise ValueError("the archive holds no photos")
