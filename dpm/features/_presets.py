"""The stages behind each preset's name."""

from typing import Any

from dpm._support.choices import PRESETS
from dpm.features._scene import SceneFeatures
from dpm.features.encoding import FisherEncoder
from dpm.features.local import DenseSIFT, HarrisLaplaceSIFT
from dpm.features.networks import PretrainedEmbedding


def stages(preset: str) -> tuple[Any, FisherEncoder | None]:
    """A preset's unfitted features and encoder. Features of one row per image need no encoder."""
    match preset:
        case "dense":
            # With the two coordinates, 64 columns: whole vectors at every instruction-set level.
            return DenseSIFT(), FisherEncoder(pca_components=62, use_positions=True)
        case "accurate":
            encoder = FisherEncoder(pca_components=78, use_positions=True, pyramid=((1, 1), (3, 1)))
            return DenseSIFT(bin_sizes=(4, 6, 9, 13), enlarge=True), encoder
        case "paper":
            return HarrisLaplaceSIFT(), FisherEncoder(improved=False, include_weights=True)
        case "dinov2":
            return PretrainedEmbedding(), None
        case "scene":
            return SceneFeatures(), None
    raise ValueError(f"preset must be one of {', '.join(map(repr, PRESETS))}, not {preset!r}")
