"""What a view of a photo says about its vectors, so that the classifier need not guess."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Of a bare matrix, rows with more columns than this are taken to be diffuse.
WIDEST_COMPACT = 1024


class Geometry(NamedTuple):
    """How vectors are to be compared."""

    shared_unit: bool
    """All columns are in one unit, so none of them may be rescaled alone."""
    diffuse: bool
    """All samples are about equally far apart, so the nearest one says little."""
    linear: bool
    """A linear classifier does as well as one with a kernel, and is much smaller."""


MEASUREMENTS = Geometry(shared_unit=False, diffuse=False, linear=False)
EMBEDDING = Geometry(shared_unit=True, diffuse=False, linear=False)


class Span(NamedTuple):
    """The next `width` columns of a matrix, which are one view's. None is a geometry unstated."""

    name: str
    width: int
    geometry: Geometry | None
    fitted_on: int | None = None
    """On how many of the training samples the view was fitted, if it was."""
    decoys: np.ndarray | None = None
    """Unit vectors of things that are none of the classes, however ordinary they seem."""


def guess_geometry(width: int) -> Geometry:
    """All that can be said of a bare matrix."""
    wide = width > WIDEST_COMPACT
    return Geometry(shared_unit=wide, diffuse=wide, linear=False)


def joint_geometry(spans: Sequence[Span]) -> Geometry:
    """The geometry of views laid end to end."""
    each = [span.geometry or guess_geometry(span.width) for span in spans]
    return Geometry(
        shared_unit=all(view.shared_unit for view in each),
        diffuse=any(view.diffuse for view in each),
        linear=all(view.linear for view in each),
    )
