"""Arrays in the form that the compiled code takes."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


def as_floats(values: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """A contiguous array of `dtype`; by default float32 stays and the rest becomes float64."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError("Complex data is not supported")
    if dtype is None:
        dtype = np.float32 if array.dtype == np.float32 else np.float64
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()
