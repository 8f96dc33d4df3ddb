"""Convert colours from an embedded ICC profile to sRGB, which untagged photos are taken to be."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

from dpm.io._corrections import note_correction

_MODE_OF_SPACE = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}
# The many sRGB profiles in use round its curve differently, by up to this many grey levels.
_SRGB_MEAN_SLACK, _SRGB_MAX_SLACK = 1, 8


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Apply a profile to an opaque image. A damaged or unsuitable one is ignored, as viewers do."""
    if not isinstance(profile, bytes):
        return image
    mode = _MODE_OF_SPACE.get(profile[16:20])
    if mode is None or not _suits(mode, image):
        return image
    transform = _transform(profile, mode)
    if transform is None:
        return image
    note_correction("a colour profile")
    return transform.apply(image if image.mode == mode else image.convert(mode))


def _suits(mode: str, image: Image.Image) -> bool:
    if mode == "L" and image.mode == "RGB":  # Grey with transparency has been laid on RGB white.
        pixels = np.asarray(image)
        return bool((pixels == pixels[:, :, :1]).all())
    return image.mode == mode or (mode == "RGB" and image.mode in ("P", "RGBX"))


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    return None if mode != "CMYK" and _is_srgb(transform, mode) else transform


def _is_srgb(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """Judge a profile by what it does to a cube of colours, since names prove nothing."""
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    cube = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    probe = Image.fromarray(cube).convert(mode)
    change = np.abs(np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB")))
    return bool(change.mean() <= _SRGB_MEAN_SLACK and change.max() <= _SRGB_MAX_SLACK)
