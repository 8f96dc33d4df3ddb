"""Samples that seem ordinary by every distance, and are known to be none of the classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpm._support.checks import check_positive
from dpm._support.geometry import Span
from dpm._support.kinds import saved_as
from dpm._support.memory import paged
from dpm._support.rows import blocks, evenly_spaced
from dpm._support.state import expect_array
from dpm.kernels import linear_kernel
from dpm.open_set.geometry._sketch import narrow_rows

_MARGIN = 0.25  # Of the way from the likest training sample to the decoy itself.
_LOWEST_LIMIT = 0.42  # Ordinary photos reach cosines of about 0.4.
_ROWS_FOR_LENGTH = 64


@saved_as("decoys")
@dataclass(eq=False)
class Decoys:
    """A sketched row's product with one of the `directions` is its cosine to that decoy.

    Each of the `limits` lies beyond all training samples, so a decoy that resembles a class, as
    noise does some textures, stays out of its way.
    """

    directions: np.ndarray
    limits: np.ndarray
    slope: float = 50.0

    @classmethod
    def learn(
        cls, spans: Sequence[Span], X: Any, sketch: np.ndarray, truth: np.ndarray, signs: np.ndarray
    ) -> Decoys | None:
        """From the views' decoys, if any, and the training rows `X` with their `sketch`."""
        rows, start = [], 0
        for span in spans:
            stop = start + span.width
            if span.decoys is not None:
                with paged(X):
                    sample = X[evenly_spaced(len(X), _ROWS_FOR_LENGTH), start:stop]
                if length := np.median(np.linalg.norm(sample, axis=1)):
                    rows.append(np.pad(span.decoys / length, ((0, 0), (start, len(signs) - stop))))
            start = stop
        if not rows:
            return None
        directions = narrow_rows(np.vstack(rows, dtype=np.float32), signs, sketch.shape[1])[0]
        cosines = np.vstack([_products(sketch[part], directions) for part in blocks(sketch)])
        likest = cosines[truth >= 0].max(axis=0)
        return cls(directions, np.maximum(likest + _MARGIN * (1 - likest), _LOWEST_LIMIT))

    def resemblance(self, sketch: np.ndarray) -> np.ndarray:
        """Zero for a row within all limits, rising steeply to one beyond any."""
        excess = (_products(sketch, self.directions) - self.limits).max(axis=1)
        return (self.slope * excess).clip(0, 1)

    def _check_state(self) -> None:
        n_decoys = len(expect_array(self.directions, "f", (None, None)))
        expect_array(self.limits, "f", (max(n_decoys, 1),))
        check_positive("slope", self.slope)


def _products(sketch: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return linear_kernel(sketch, directions.astype(sketch.dtype, copy=False))
