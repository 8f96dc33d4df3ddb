"""An HTML page in one file, built block by block. The template escapes all text."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from numpy.typing import NDArray
from PIL import Image

from dpm._support.optional import require
from dpm.io import ImageError, as_image, atomic_write, printable
from dpm.reports._figures import render
from dpm.reports._tables import Rows, format_cell

_THUMBNAIL_SIDE = 180


def require_extra() -> None:
    """Fail before the long work, rather than after it, if no report can be written."""
    require("jinja2", "report")
    require("matplotlib", "report")


class Page:
    """A page that needs no other file, no script and no network."""

    def __init__(self, title: str) -> None:
        self._title = printable(title)
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._add("heading", text=printable(text))

    def text(self, text: str) -> None:
        self._add("text", text=printable(text))

    def code(self, text: str) -> None:
        self._add("code", text="\n".join(map(printable, text.splitlines())))

    def table(
        self, header: Sequence[str], rows: Rows, caption: str = "", *, groups: Sequence[str] = ()
    ) -> None:
        """Add a table. `groups` gives each column a second title, shared with equal neighbours."""
        self._add(
            "table",
            caption=printable(caption),
            groups=[(printable(name), len(list(run))) for name, run in groupby(groups)],
            header=[printable(name) for name in header],
            rows=[[(format_cell(v), isinstance(v, str)) for v in row] for row in rows],
        )

    def matrix(self, names: Sequence[Any], counts: NDArray[Any], caption: str) -> None:
        """Add a square table of counts, each shaded by its share of the row."""
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        rows = [
            (printable(name), list(zip(row.tolist(), share.round(2).tolist(), strict=True)))
            for name, row, share in zip(names, counts, shares, strict=True)
        ]
        self._add("matrix", caption=printable(caption), rows=rows)

    def figure(self, figure: Any, caption: str = "") -> None:
        """Add a matplotlib figure, or the content of a PNG file."""
        png = figure if isinstance(figure, bytes) else render(figure)
        self._add("figure", caption=printable(caption), source=_data_url(png, "png"))

    def gallery(self, photos: Iterable[tuple[Any, Sequence[str]]]) -> None:
        """Add thumbnails, each from an image and the lines to show under it."""
        cards = [(_thumbnail(image), list(map(printable, lines))) for image, lines in photos]
        self._add("gallery", cards=cards)

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """Hide the blocks added inside until the reader clicks on `summary`."""
        start = len(self._blocks)
        yield
        self._blocks, inner = self._blocks[:start], self._blocks[start:]
        self._add("folded", text=printable(summary), blocks=inner)

    def write(self, path: str | os.PathLike[str]) -> None:
        jinja2 = require("jinja2", "report")
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("dpm.reports"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = environment.get_template("page.html").render(title=self._title, blocks=self._blocks)
        with atomic_write(path) as file:
            file.write(html.encode())

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, **content})


def _thumbnail(image: Any) -> str | None:
    try:
        pixels = as_image(image, max_side=_THUMBNAIL_SIDE)
    except ImageError:  # A photo that has gone since it was scored must not cost the report.
        return None
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=80)
    return _data_url(buffer.getvalue(), "jpeg")


def _data_url(content: bytes, image_format: str) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"
