"""How far two pictures are from being one photo, shrunk, saved again or cropped.

One is laid over the other by a stretch s and a shift t along each axis, found from coarse to fine
by the Gauss-Newton steps of Lucas and Kanade:

    minimise Σ (A(s u + t) − B(u))²  over the pixels u that both show.

Two photos of one kind can agree in outline. Only copies also agree in their fine detail and in
their exact colours, so both are measured.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

SIDE = 64
_LEVELS = (12, 24, 48)
_STEPS = 6
_LEAST_INSIDE = 0.93  # Of a crop within its original. Neighbouring tiles of one scene have less.
_LEAST_AREA = 0.5  # Of the original that a crop shows.
_ROUNDING = 1.0  # Grey levels. Detail fainter than this is no evidence either way.


class Mismatch(NamedTuple):
    """For each pair: the share of the detail that differs, and the colours' RMS gap in levels."""

    detail: np.ndarray
    colour: np.ndarray


def mismatch(first: np.ndarray, second: np.ndarray, blur: np.ndarray) -> Mismatch:
    """Compare pairs of `SIDE` x `SIDE` RGB pictures, each pair blurred by so many pixels."""
    first, second = (p.astype(np.float32).transpose(0, 3, 1, 2) for p in (first, second))
    warp = _align(first.mean(axis=1), second.mean(axis=1))
    a, b, shared = _overlay(first, second, warp, SIDE, blur)
    a_detail, b_detail = (_detail(picture.mean(axis=1), shared, blur) for picture in (a, b))
    weights = shared / np.maximum(shared.sum(axis=(1, 2), keepdims=True), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * weights).sum(axis=(1, 2))

    energy = mean(a_detail**2 + b_detail**2)
    detail = (mean((a_detail - b_detail) ** 2) + _ROUNDING**2 / 8) / (energy + _ROUNDING**2 / 8)
    colour = np.sqrt(mean(((a - b) ** 2).mean(axis=1)))
    return Mismatch(np.where(_is_crop(warp), detail, 1.0), colour)


def _is_crop(warp: np.ndarray) -> np.ndarray:
    """Whether one picture of a pair lies within the other, and covers most of it."""
    stretch, shift = warp[..., 0], warp[..., 1]
    common = (np.minimum(shift + stretch, 1) - np.maximum(shift - stretch, -1)).clip(0) / 2
    shares = np.array([common.prod(axis=1), (common / stretch).prod(axis=1)])
    return (shares.max(axis=0) > _LEAST_INSIDE) & (shares.min(axis=0) > _LEAST_AREA)


def _align(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pairs x (rows, columns) x (s, t), for coordinates that run from -1 to 1."""
    warp = np.tile(np.array([1, 0], np.float32), (len(first), 2, 1))
    for size in _LEVELS:
        u, blur = _centres(size), np.full(len(first), 0.7 * SIDE / size)
        for _ in range(_STEPS):
            a, b, shared = _overlay(first[:, None], second[:, None], warp, size, blur)
            down, across = np.gradient((a + b)[:, 0] * size / 4, axis=(1, 2))
            slopes = np.stack([down * u[:, None], down, across * u, across], axis=1)
            slopes = (slopes * shared[:, None]).reshape(len(a), 4, -1)
            curvature = slopes @ slopes.swapaxes(1, 2) + size**2 * np.eye(4, dtype=np.float32)
            step = np.linalg.solve(curvature, slopes @ (b - a).reshape(len(a), -1, 1))
            warp += step.reshape(-1, 2, 2).clip(-0.1, 0.1)
            warp[..., 0] = warp[..., 0].clip(0.5, 2)
    return warp


def _overlay(
    first: np.ndarray, second: np.ndarray, warp: np.ndarray, size: int, blur: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both pictures on the second's grid of this `size`, and which pixels are well inside both."""
    u = _centres(size)
    places = warp[..., :1] * u + warp[..., 1:]
    width = (2 * blur / SIDE).astype(np.float32)[:, None, None]
    margin = 1 - np.minimum(width, 0.15)
    inside = (np.abs(places) < margin) & (np.abs(u) < margin)
    a = _resampled(first, places, width * warp[..., :1])
    b = _resampled(second, np.broadcast_to(u, places.shape), width)
    return a, b, inside[:, 0, :, None] & inside[:, 1, None, :]


def _resampled(pictures: np.ndarray, places: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Gaussian averages around the rows and columns at `places`, as two matrix products."""
    offsets = (places.clip(-1, 1)[..., None] - _centres(SIDE)) / widths[..., None]
    weights = np.exp(-np.minimum(offsets**2, 60) / 2)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights[:, None, 0] @ pictures @ weights[:, None, 1].swapaxes(2, 3)


def _detail(grey: np.ndarray, shared: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """What a picture has beyond its own average over a few times the `blur`."""
    detail = np.empty_like(grey)
    for row, (picture, mask) in enumerate(zip(grey, shared.astype(np.float32), strict=True)):
        total, weight = gaussian_filter([picture * mask, mask], 2 * blur[row], axes=(1, 2))
        detail[row] = picture - total / np.maximum(weight, 1e-6)
    return detail


def _centres(size: int) -> np.ndarray:
    return (2 * np.arange(size, dtype=np.float32) + 1) / size - 1
