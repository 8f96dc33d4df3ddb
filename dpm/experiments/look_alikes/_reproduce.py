"""The whole experiment: from folders of classes to the report."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from dpm._support.checks import check_whole
from dpm._support.progress import progress, show_progress
from dpm.experiments._cache import Cache, fingerprint, fingerprint_files
from dpm.experiments.look_alikes._measures import measure
from dpm.experiments.look_alikes._protocol import PhotoSet
from dpm.experiments.look_alikes._report import write_report
from dpm.experiments.look_alikes._results import Results
from dpm.features import FeatureCache, caching, find_preset
from dpm.io import check_writable
from dpm.reports import require_extra

Folder = str | os.PathLike[str]

_PRESETS = "dense", "dinov2", "auto"
_DRAWS, _QUICK_DRAWS, _QUICK_PHOTOS_PER_CLASS = 6, 1, 16
_FEATURE_BYTES = 4 << 30


def reproduce(
    data: Folder | Sequence[Folder],
    out: Folder,
    *,
    presets: Sequence[str] | None = None,
    quick: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    n_draws: int | None = None,
    max_per_class: int | None = None,
    cache: Folder | None = None,
) -> Results:
    """Run the look-alike protocol, as ``dpm reproduce look-alikes`` does.

    Parameters
    ----------
    data : path or sequence of paths
        Each holds one folder of photos for each of at least four classes.
    out : path
        Receives ``report.html``, ``draws.csv``, ``summary.csv`` and a figure.
    presets : sequence of str, optional
        By default "dense", "dinov2" and "auto".
    quick : bool, default False
        One draw on 16 photos a class, to see that everything works.
    seed : int, default 0
        The first draw's. The others count up from it.
    n_jobs : int, optional
    n_draws : int, optional
        By default 6.
    max_per_class : int, optional
        By default 60, or the protocol's number for a folder named like one of its five sets.
    cache : path, default ``out/cache``
        Holds features and finished draws, so that a killed experiment resumes.
    """
    presets = list(dict.fromkeys([presets] if isinstance(presets, str) else presets or _PRESETS))
    views = {preset: find_preset(preset).views() for preset in presets}
    if n_draws is None:
        n_draws = _QUICK_DRAWS if quick else _DRAWS
    if quick and max_per_class is None:
        max_per_class = _QUICK_PHOTOS_PER_CLASS
    check_whole("n_draws", n_draws, 1)
    check_whole("seed", seed, 0)
    require_extra()
    sets = _read_sets(data, max_per_class)

    Path(out).mkdir(parents=True, exist_ok=True)
    check_writable(Path(out, "report.html"))
    folder = Path(out, "cache") if cache is None else Path(cache)
    store, seeds = Cache(folder), range(seed, seed + n_draws)
    contents = {
        photos: fingerprint(fingerprint_files(photos.paths), photos.labels) for photos in sets
    }
    records: list[dict[str, Any]] = []
    with caching(FeatureCache(folder / "features", _FEATURE_BYTES)):
        for preset, photos, number in progress(list(product(presets, sets, seeds)), "Draws"):
            key = fingerprint("look-alikes", contents[photos], preset, views[preset], number)
            with show_progress(False):
                run = partial(measure, photos, photos.draw(number), preset, n_jobs)
                found = {name: float(value) for name, value in store.remember(key, run).items()}
            records.append({"set": photos.name, "preset": preset, "seed": number, **found})
    results = Results(records)
    write_report(results, Path(out), seeds)
    return results


def _read_sets(data: Folder | Sequence[Folder], max_per_class: int | None) -> list[PhotoSet]:
    folders = [data] if isinstance(data, str | os.PathLike) else list(data)
    sets = [PhotoSet.read(folder, max_per_class) for folder in folders]
    if not sets or len({photos.name for photos in sets}) < len(sets):
        raise ValueError("Give at least one folder of classes, and no two with the same name.")
    return sets
