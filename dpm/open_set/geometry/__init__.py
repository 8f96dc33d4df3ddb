"""Distances between samples: the space they are taken in, and the samples that a model keeps."""

from dpm.open_set.geometry._references import Provenance, References
from dpm.open_set.geometry._space import Space
from dpm.open_set.geometry._training_points import TrainingPoints
