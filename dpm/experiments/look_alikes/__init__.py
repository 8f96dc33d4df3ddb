"""Open-set recognition where the strangers resemble the known classes."""

from dpm.experiments.look_alikes._protocol import Draw, PhotoSet

__all__ = ["Draw", "PhotoSet"]
