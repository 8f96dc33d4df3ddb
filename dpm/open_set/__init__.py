"""The decision between a known class and "unknown".

A classifier's scores and the distances to its training data (`geometry`) are the evidence. Cues
are read from it and mixed into one score (`scorers`). The mix is the one that did best when known
classes were left out, and the score is compared with a threshold (`calibration`). The two exact
rules need none of this, only the tables of `scorers`.
"""

from dpm.open_set._classifier import OpenSetClassifier
from dpm.open_set._coordinates import reference_coordinates
from dpm.open_set._decisions import Decisions, join_decisions
from dpm.open_set._inputs import stack_rows
from dpm.open_set._model import DoubleProbabilityModel
from dpm.open_set._options import follow_threshold_options
from dpm.open_set._quality import Quality
from dpm.open_set._responses import is_frozen
from dpm.open_set._triage import check_can_triage
from dpm.open_set._view_weights import choose_weights, rehearsal_rows
from dpm.open_set._views import check_feasible, fit_on_views
from dpm.open_set.calibration import TooFewForRate

__all__ = ["Decisions", "DoubleProbabilityModel", "OpenSetClassifier"]
