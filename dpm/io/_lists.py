"""Take a caller's images as a list that can be handed to workers."""

from collections.abc import Iterable
from typing import Any

from PIL import Image

from dpm.io._decode import is_better_read_from_file
from dpm.io._errors import blaming
from dpm.io._locks import lock_for
from dpm.io._sources import ImageBytes, image_name, is_file, open_file, portable

_LONE = "Expected a list of images. Write [image] for a single one."


def image_list(images: Iterable[Any]) -> list[Any]:
    """Return the images as a list, refusing a lone image, whose rows would pass for many.

    Each entry can be read any number of times, by any thread or process: open files are read
    now, and relative paths remember today's working folder.
    """
    if is_file(images) or isinstance(images, Image.Image):
        raise ValueError(_LONE)
    if hasattr(images, "columns"):
        raise ValueError("Expected a list of images, not a table. Pass its column of paths.")
    _refuse_lone_array(_shape(images))
    listed = [_portable(image) for image in images]
    if not listed:
        raise ValueError("Expected at least one image, but the list is empty.")
    if _are_rows_of_pixels(listed):
        raise ValueError(_LONE)
    return listed


def _portable(image: Any) -> Any:
    if is_file(image):
        with blaming(image_name(image)):
            return portable(image)
    if isinstance(image, Image.Image):
        with lock_for(image), blaming(image_name(image)):
            if is_better_read_from_file(image):  # On the way to a process Pillow would decode it.
                return ImageBytes(open_file(image.fp).read(), image_name(image))  # type: ignore[attr-defined]
    return image


def _shape(pixels: Any) -> tuple[int, ...]:
    """The shape of an array, a tensor or nested lists, without copying them; else nothing."""
    if not isinstance(pixels, list | tuple):
        return tuple(getattr(pixels, "shape", ()))
    if len({_shape(part) for part in pixels[:4] if isinstance(part, list | tuple)}) != 1:
        return (len(pixels),)
    return (len(pixels), *_shape(pixels[0]))


def _refuse_lone_array(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
        raise ValueError(_LONE)
    if len(shape) == 3 and shape[0] in (3, 4):
        raise ValueError(
            f"An array of shape {shape} may be one image with its channels first, or {shape[0]} "
            "grey ones. Write [np.moveaxis(image, 0, -1)] for one, or list(np.asarray(images))."
        )


def _are_rows_of_pixels(listed: list[Any]) -> bool:
    """Whether this is ``list(image)``: many equal arrays, each only three or four wide."""
    shape = _shape(listed[0])
    is_row = len(shape) == 2 and shape[1] in (3, 4) and min(shape[0], len(listed)) > 4
    return is_row and all(_shape(image) == shape for image in listed)
