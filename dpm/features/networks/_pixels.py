"""From an image's bytes to the numbers that a network was trained on."""

from typing import Any, NamedTuple

import numpy as np


class Scaling(NamedTuple):
    """A network's input is ``(byte * factor - mean) / deviation``, by channel."""

    factor: float
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        scaled = pixels * np.float32(self.factor) - np.array(self.mean, np.float32)
        return scaled / np.array(self.deviation, np.float32)


def read_scaling(settings: dict[str, Any], *, heed_switches: bool) -> Scaling:
    """The scaling that a checkpoint's preprocessor settings describe."""
    factor, mean, deviation = 1 / 255, settings.get("image_mean", 0), settings.get("image_std", 1)
    if heed_switches:
        factor = settings.get("rescale_factor", factor) if settings.get("do_rescale", True) else 1
        if not settings.get("do_normalize", True):
            mean, deviation = 0, 1
    return Scaling(float(factor), _by_channel(mean), _by_channel(deviation))


def _by_channel(value: Any) -> tuple[float, ...]:
    return tuple(np.broadcast_to(np.asarray(value, dtype=float), 3).tolist())


def pattern(size: int) -> np.ndarray:
    """The fixed image whose embedding is a network's fingerprint, as a batch of one."""
    y, x, channel = np.ogrid[:size, :size, 1:4]
    return (x * y * channel // 16 % 256).astype(np.uint8)[None]
