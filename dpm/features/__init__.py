"""Transformers from images to descriptors, and from descriptors to vectors."""

from dpm.features._presets import stages
from dpm.features._scene import SceneFeatures
from dpm.features._vectorizer import ImageVectorizer, image_list, vector_blocks
from dpm.features.encoding import DiagonalGMM, FisherEncoder
from dpm.features.local import DenseSIFT, HarrisLaplaceSIFT
from dpm.features.networks import PretrainedEmbedding

__all__ = [
    "DenseSIFT",
    "DiagonalGMM",
    "FisherEncoder",
    "HarrisLaplaceSIFT",
    "ImageVectorizer",
    "PretrainedEmbedding",
    "SceneFeatures",
]
