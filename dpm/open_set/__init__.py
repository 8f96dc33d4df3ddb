"""The decision between a known class and "unknown".

A classifier's scores and the distances to its training data are the evidence (`_evidence`). They
are mixed into one number (`_score`), in the way that did best when known classes played the
unknown (`_rehearsal`), and that number is compared with a threshold (`_threshold`). The two exact
rules need none of this, only the tables of `_tables`.
"""

from dpm._support.labels import as_labels, find_classes
from dpm.open_set._base import Decisions, join_decisions
from dpm.open_set._classifier import OpenSetClassifier
from dpm.open_set._inputs import stack_rows
from dpm.open_set._model import DoubleProbabilityModel
from dpm.open_set._views import check_feasible, fit_on_views

__all__ = ["Decisions", "DoubleProbabilityModel", "OpenSetClassifier"]
