"""Matplotlib figures, made without pyplot so that no window or global state is involved."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any

from dpm._support.optional import require
from dpm.io import atomic_write

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#777777"


def new_figure(
    rows: int = 1, columns: int = 1, *, width: float = 7.0, height: float = 4.0
) -> tuple[Any, Any]:
    """Return a figure of `width` by `height` inches and its `rows` x `columns` array of axes."""
    figure = require("matplotlib.figure", "report").Figure((width, height), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.set_prop_cycle(color=[BLUE, ORANGE, GREEN, RED, PINK, SKY, "black", GREY])
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, grid


def render(figure: Any, file_format: str = "png") -> bytes:
    """Return the content of an image file that shows `figure`."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=120)
    return buffer.getvalue()


def save_figure(figure: Any, path: str | os.PathLike[str]) -> bytes:
    """Write `figure` in the format that the suffix names, and return the file's content."""
    content = render(figure, Path(path).suffix.lstrip("."))
    with atomic_write(path) as file:
        file.write(content)
    return content
