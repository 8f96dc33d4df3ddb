"""Open-set recognition where the strangers resemble the known classes."""

from dpm.experiments.look_alikes._protocol import Draw, PhotoSet
from dpm.experiments.look_alikes._reproduce import reproduce
from dpm.experiments.look_alikes._results import Results

__all__ = ["Results", "reproduce"]
