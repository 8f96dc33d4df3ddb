"""Bring every kind of pixel to eight bits of grey or RGB, upright and opaque."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from dpm.io._errors import ImageError
from dpm.io._limits import check_size
from dpm.io._profiles import to_srgb
from dpm.io._samples import scale_unstated, to_uint8

_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def upright_turn(image: Image.Image) -> Image.Transpose | None:
    """Return the turn that the EXIF orientation of a loaded image asks for."""
    try:
        return _TURN_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata is no reason to refuse good pixels.
        return None


def flatten(image: Image.Image, mode: str) -> Image.Image:
    """Decode an image into mode "L" or "RGB" in sRGB, with transparency laid on white."""
    key = _transparent_colour(image)
    image.load()
    profile = image.info.get("icc_profile")
    if key is not None:
        samples = np.asarray(image)
        transparent = (np.atleast_3d(samples) == key).all(axis=2)
        image = _to_eight_bits(image).copy()
        image.paste("white", mask=Image.fromarray(transparent))
        image.info.clear()
    elif image.has_transparency_data:
        layer = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    else:
        image = _to_eight_bits(image)
    image = to_srgb(image, profile)
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")  # Grey too goes through RGB, as it would for an array.
    return image if image.mode == mode else image.convert(mode)


def from_array(array: NDArray[Any]) -> Image.Image:
    """Wrap an array of grey, grey and alpha, RGB or RGBA pixels."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (2, 3, 4)):
        channels_first = array.ndim == 3 and array.shape[0] in (1, 3, 4)
        raise ImageError(
            "an image array must be H x W (grey), H x W x 3 (RGB, not BGR) or H x W x 4 (RGBA), "
            f"but its shape is {array.shape}"
            + ("; move the channels last with array.transpose(1, 2, 0)" if channels_first else "")
        )
    check_size(array.shape[1], array.shape[0])
    return Image.fromarray(np.ascontiguousarray(to_uint8(array)))


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        return Image.fromarray(to_uint8(np.asarray(image, dtype=np.uint16)))
    if image.mode in ("I", "F"):
        return Image.fromarray(scale_unstated(np.asarray(image)))
    return image


def _transparent_colour(image: Image.Image) -> NDArray[Any] | None:
    """Return the one colour that a PNG without alpha calls transparent, on the pixels' scale.

    Pillow brings samples of 2, 4 and 16 bits to 8, but leaves this colour as the file has it.
    """
    if image.mode not in ("L", "RGB", "I", "I;16") or "transparency" not in image.info:
        return None
    key = np.asarray(image.info["transparency"])
    tiles = getattr(image, "tile", None)  # Tells the stored depth until the pixels are loaded.
    stored = tiles[0][3] if tiles and image.format == "PNG" else ""
    if image.mode == "RGB" and (stored == "RGB;16B" or key.max() > 255):
        return key >> 8
    return key * {"L;2": 85, "L;4": 17}.get(stored, 1)
