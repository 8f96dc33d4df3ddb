"""From held-out scores to thresholds and p-values, and the choice of a mix of cues."""

from dpm.open_set.calibration._calibration import (
    Calibration,
    ThresholdSettings,
    TooFewForRate,
    check_enough_rows,
)
from dpm.open_set.calibration._class_holdout import (
    MIN_CLASSES,
    ClassHoldout,
    ClassSplit,
    choose_mix,
    hide_own_class,
    plan_class_splits,
)
from dpm.open_set.calibration._class_scores import ClassScores
from dpm.open_set.calibration._comparison import best_on_evidence, placements
from dpm.open_set.calibration._conformal import conformal_p_values, conformal_threshold, shortfall
