"""Bring samples of any type and depth to eight bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpm.io._corrections import note_correction
from dpm.io._errors import ImageError

# Arithmetic on floats in [0, 1] may overshoot a little; half a grey level is harmless.
_FLOAT_SLACK = 0.5 / 255
_SENSOR_DEPTHS = (8, 10, 12)
# Floats up to this are on the scale of 0 to 1 with highlights, not nearly black on that of 255.
_BRIGHTEST_HIGHLIGHT = 16


def to_uint8(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale samples by the range of their type: [0, 1] for floats, [0, 255] for most integers."""
    kind = array.dtype.kind
    if array.dtype == np.uint8:
        return array
    if kind == "b":
        return np.where(array, np.uint8(255), np.uint8(0))
    if kind == "u" and array.itemsize == 2:
        return _from_sixteen_bits(array)
    if kind not in "iuf":
        raise ImageError(f"an image array must hold numbers, but its dtype is {array.dtype}")

    low, high = array.min(), array.max()
    if kind != "f":
        if low < 0 or high > 255:
            raise ImageError(
                f"an {array.dtype} image must lie in [0, 255], but its values run from {low} to "
                f"{high}; 16-bit images must have dtype uint16"
            )
        return array.astype(np.uint8)
    if not (np.isfinite(low) and np.isfinite(high)):
        raise ImageError("the image contains NaN or infinite values")
    if low < -_FLOAT_SLACK or high > 1 + _FLOAT_SLACK:
        raise ImageError(
            f"a float image must lie in [0, 1], but its values run from {low:g} to {high:g}; "
            "divide by 255, or undo the normalisation"
        )
    return np.rint(np.clip(array, 0, 1).astype(np.float32) * 255).astype(np.uint8)


def scale_unstated(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale a file's floats or wide integers by the narrowest usual range that holds them."""
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise ImageError("the image contains NaN or infinite values")
    if low < 0 or high > 65535:
        return to_uint8((samples.astype(np.float64) - low) / ((high - low) or 1))
    if samples.dtype.kind == "f" and 1 < high < _BRIGHTEST_HIGHLIGHT:
        return to_uint8(samples / high)
    if high > 255:
        return to_uint8(samples.astype(np.uint16))
    return to_uint8(np.rint(samples).astype(np.uint8) if high > 1 else samples)


def _from_sixteen_bits(samples: NDArray[Any]) -> NDArray[np.uint8]:
    if samples.ndim == 3 and samples.shape[2] in (2, 4):  # Alpha has a depth of its own.
        return np.dstack([_top_byte(samples[:, :, :-1]), _top_byte(samples[:, :, -1:])])
    return _top_byte(samples)


def _top_byte(samples: NDArray[Any]) -> NDArray[np.uint8]:
    if (bits := _bits_in_use(samples)) < 16:
        note_correction("fewer than 16 bits in 16-bit samples")
    return (samples >> (bits - 8)).astype(np.uint8)


def _bits_in_use(samples: NDArray[Any]) -> int:
    """Cameras put 10 or 12 bits into the low end of 16, and their files don't say so."""
    highest = int(samples.max())
    depth = next((depth for depth in _SENSOR_DEPTHS if highest < 2**depth), 16)
    # A dark 8-bit picture that was widened to 16 bits has only multiples of 257, or of 256.
    if depth < 16 and not ((samples % 257).any() and (samples % 256).any()):
        return 16
    return depth
