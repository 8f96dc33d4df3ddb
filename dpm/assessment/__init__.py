"""How good the labels of a training set are, and how good a model's answers."""

from dpm.assessment._audit import Audit, audit, examine
from dpm.assessment._evaluation import Figure, by_label, open_set_figures, rare_class_figures
from dpm.assessment._findings import Finding, list_findings
from dpm.assessment._intervals import CONFIDENCE, wilson
