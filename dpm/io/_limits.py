"""How large an image may be."""

from dpm.io._errors import ImageError

MAX_PIXELS = 250_000_000  # The largest phone cameras make 200 million.
MAX_SIDE = 1_000_000  # Each row costs memory of its own, however narrow it is.


def check_size(width: int, height: int) -> None:
    """Refuse an image without pixels, or with too many."""
    if width == 0 or height == 0:
        raise ImageError(f"the image has no pixels ({width} x {height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ImageError(
            f"the image has {width} x {height} pixels; "
            f"the limit is {MAX_PIXELS:,} in all and {MAX_SIDE:,} on a side"
        )
