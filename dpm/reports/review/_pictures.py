"""Small copies of the photos, packed into scripts that the page loads as it needs them.

A page opened from the disk may load scripts but may not fetch files. Unlike image files, scripts
are also never mistaken for photos by a later command. Each is named after its content, so a page
cannot show another run's pictures.
"""

import base64
import hashlib
import io
import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image

from dpm._support.progress import progress
from dpm._support.tasks import run_tasks
from dpm.io import ImageError, as_image, atomic_write, prescaled

_PER_PACK = 32
_THUMBNAIL_SIDE = 192
_PACK_NAME = re.compile(r"pack-[0-9a-f]{20}\.js")


def write_pictures(
    folder: Path, files: Sequence[str | None], n_enlarged: int, n_jobs: int | None
) -> dict[str, Any]:
    """Pack a thumbnail of each file, and a larger view of the first `n_enlarged`.

    Returns the packs' names, and as "repeats" the pairs of a picture and its first equal.
    """
    folder.mkdir(exist_ok=True)
    side = _large_side(n_enlarged)
    jobs = [
        (file, side if slot < n_enlarged else _THUMBNAIL_SIDE) for slot, file in enumerate(files)
    ]
    pairs = iter(progress(run_tasks(_encode, jobs, n_jobs=n_jobs), "Pictures", len(jobs)))
    thumbnails: list[str | None] = []
    large, repeats = [], []
    first_seen: dict[str, int] = {}
    while pack := list(islice(pairs, _PER_PACK)):
        for slot, (small, big) in enumerate(pack, start=_PER_PACK * len(thumbnails)):
            if small and (first := first_seen.setdefault(_digest(big or small), slot)) != slot:
                repeats.append((slot, first))
        thumbnails.append(_write_pack(folder, [small for small, _ in pack]))
        large.append(_write_pack(folder, [big for _, big in pack]))
    return {"perPack": _PER_PACK, "thumbnails": thumbnails, "large": large, "repeats": repeats}


def remove_other_packs(folder: Path, pictures: dict[str, Any]) -> None:
    """Delete what earlier runs packed, and nothing else."""
    needed = {*pictures["thumbnails"], *pictures["large"]}
    for file in folder.iterdir():
        if _PACK_NAME.fullmatch(file.name) and file.name not in needed:
            file.unlink()


def _large_side(n_photos: int) -> int:
    """A big batch gets smaller views, so that its folder can still be sent to someone."""
    return round(min(1024, max(384, 1024 * (400 / max(n_photos, 1)) ** 0.5)))


def _encode(job: tuple[str | None, int]) -> tuple[str | None, str | None]:
    """The thumbnail and the larger view. The latter is None if it would show no more."""
    file, side = job
    if file is None:
        return None, None
    try:
        image = Image.fromarray(as_image(prescaled(file, side), max_side=side))
    except ImageError:  # A photo that has gone since it was scored must not cost the page.
        return None, None
    large = _jpeg(image) if max(image.size) > _THUMBNAIL_SIDE else None
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return _jpeg(image), large


def _jpeg(image: Image.Image) -> str:
    buffer = io.BytesIO()
    # Tiny pictures are shown magnified, and so is what compression does to them.
    image.save(buffer, "JPEG", quality=75 if max(image.size) >= _THUMBNAIL_SIDE else 92)
    return base64.b64encode(buffer.getvalue()).decode()


def _write_pack(folder: Path, pictures: list[str | None]) -> str | None:
    if not any(pictures):
        return None
    script = f"document.currentScript.pictures = {json.dumps(pictures)};\n"
    name = f"pack-{_digest(script)}.js"
    with atomic_write(folder / name) as file:
        file.write(script.encode())
    return name


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
