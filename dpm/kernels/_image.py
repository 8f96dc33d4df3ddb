"""Features of one image, given as an array of ``uint8``. Coordinates are pixels, x before y."""

from collections.abc import Sequence

import numpy as np

from dpm import _core
from dpm._support.threads import n_threads
from dpm.kernels._arrays import as_floats


def dense_sift(
    gray: np.ndarray, step: int, bin_sizes: Sequence[int], *, min_contrast: float, root: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Descriptors (n, 128) and their centres (n, 2), by bin size and then row by row."""
    sizes = np.array(bin_sizes, dtype=np.int64)
    return _core.dense_sift(gray, step, sizes, min_contrast, root, n_threads())


def harris_laplace(gray: np.ndarray, threshold: float) -> np.ndarray:
    """A row of x, y, σ and strength for each corner, by scale and then row by row."""
    return _core.harris_laplace(gray, threshold, n_threads())


def keypoint_sift(gray: np.ndarray, frames: np.ndarray, *, upright: bool, root: bool) -> np.ndarray:
    """A descriptor for each row of `frames`, which holds x, y and the bin size."""
    return _core.keypoint_sift(gray, as_floats(frames, np.float32), upright, root, n_threads())


def scene_features(rgb: np.ndarray, wavelengths: Sequence[float]) -> np.ndarray:
    """The 162 colour and texture moments."""
    return _core.scene_features(rgb, np.array(wavelengths, dtype=np.float64), n_threads())
