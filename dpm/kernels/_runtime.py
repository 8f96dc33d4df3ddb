"""Which instruction set the compiled kernels use."""

import os

from dpm import _core

_LEVELS = ("baseline", "avx2", "avx512")


def simd_levels() -> tuple[str, ...]:
    """The instruction-set levels that this processor runs, lowest first."""
    return _LEVELS[: _core.best_isa() + 1]


def simd_level() -> str:
    """The level in use: the highest of `simd_levels`, unless ``DPM_SIMD`` names another."""
    return _LEVELS[_core.active_isa()]


def set_simd_level(level: str) -> None:
    if level not in simd_levels():
        choices = ", ".join(simd_levels())
        raise ValueError(f"DPM_SIMD is {level!r}, but this processor runs only: {choices}")
    _core.set_active_isa(_LEVELS.index(level))


if _requested := os.environ.get("DPM_SIMD"):
    set_simd_level(_requested)
