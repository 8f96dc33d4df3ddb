"""Codebooks, and the Fisher vector of an image's local descriptors."""

from dpm.features.encoding._fisher import FisherEncoder
from dpm.features.encoding._gmm import DiagonalGMM
