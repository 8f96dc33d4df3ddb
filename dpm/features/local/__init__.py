"""Local descriptors: many small patches of one image."""

from dpm.features.local._descriptors import OPPONENT_AXES, LocalFeatures, cell_of, with_colours
from dpm.features.local._sift import DenseSIFT, HarrisLaplaceSIFT
