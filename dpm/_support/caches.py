"""Where results that can be made again are kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """``DPM_CACHE_DIR``, or else the system's place for caches. It may not exist yet."""
    chosen = os.environ.get("DPM_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("dpm", appauthor=False)
