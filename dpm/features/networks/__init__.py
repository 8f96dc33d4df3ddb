"""Embeddings from pretrained networks."""

from dpm.features.networks._pretrained import PretrainedEmbedding
