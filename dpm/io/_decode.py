"""Open an image file with Pillow, and judge its size from the header."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL import Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from dpm._support.optional import require
from dpm.io._errors import ImageError
from dpm.io._formats import FORMAT_NAMES, SIGNATURE_BYTES, identify

MAX_PIXELS = 250_000_000  # The largest phone cameras make 200 million.
MAX_SIDE = 1_000_000  # Each row costs memory of its own, however narrow it is.


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Yield the image in a file, of which only the header has been read."""
    # Opening a named pipe would wait for ever.
    if not stat.S_ISREG(path.stat().st_mode):
        raise ImageError("a folder, not an image" if path.is_dir() else "not a regular file")
    with path.open("rb") as file:
        yield _read_header(file)


def check_size(width: int, height: int) -> None:
    """Refuse an image without pixels, or with too many."""
    if width == 0 or height == 0:
        raise ImageError(f"the image has no pixels ({width} x {height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ImageError(
            f"the image has {width} x {height} pixels; "
            f"the limit is {MAX_PIXELS:,} in all and {MAX_SIDE:,} on a side"
        )


def _read_header(file: BinaryIO) -> Image.Image:
    start = file.read(SIGNATURE_BYTES)
    file.seek(0)
    # `Image.open` refuses a 200-megapixel photo unless a process-wide limit is raised. That
    # setting belongs to the application, so the formats that cameras write go to their readers.
    match identify(start):
        case "JPEG":
            return JpegImagePlugin.JpegImageFile(file)
        case "PNG":
            return PngImagePlugin.PngImageFile(file)
        case "HEIF":
            return _read_heif_header(file)
        case None:
            raise ImageError(f"not a {FORMAT_NAMES} image" if start else "the file is empty")
        case name:
            try:
                return Image.open(file, formats=[name])
            except (UnidentifiedImageError, KeyError) as error:
                raise ImageError(f"a damaged or unsupported {name} file") from error


def _read_heif_header(file: BinaryIO) -> Image.Image:
    try:
        pillow_heif = require("pillow_heif", "heic")
    except ImportError as error:
        raise ImageError(f"a HEIC photo: {error}") from error
    image: Image.Image = pillow_heif.HeifImageFile(file)
    return image
