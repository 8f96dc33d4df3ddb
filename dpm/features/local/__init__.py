"""Local descriptors: many small patches of one image."""

from dpm.features.local._descriptors import LocalFeatures, cell_of, describe_with_colours
from dpm.features.local._sift import DenseSIFT, HarrisLaplaceSIFT
from dpm.features.local._symmetries import N_SYMMETRIES, under_symmetries
