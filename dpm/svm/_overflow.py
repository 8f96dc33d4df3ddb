"""The check that kernel values fit in float32."""

from __future__ import annotations

import numpy as np


def require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise ValueError("X holds values too large for float32 kernels. Scale the features.")
