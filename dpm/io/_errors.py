"""The error raised for an image that cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager


class ImageError(ValueError):
    """An image cannot be used. The message names the cause, and the file if there is one.

    Attributes
    ----------
    reason : str
        The cause alone.
    path : str or None
        The file, or None for an image in memory.
    """

    def __init__(self, reason: str, path: str | None = None) -> None:
        # Both go to the base class so that the error survives the trip from a worker process.
        super().__init__(reason, path)
        self.reason = reason
        self.path = path

    def __str__(self) -> str:
        return self.reason if self.path is None else f"{self.path}: {self.reason}"


@contextmanager
def blaming(path: str | None) -> Iterator[None]:
    """Turn whatever goes wrong with an image into an `ImageError` that names its file."""
    from PIL import Image

    try:
        yield
    except ImageError as error:
        raise ImageError(error.reason, path) from error.__cause__
    except MemoryError as error:
        raise ImageError("not enough memory to decode the image", path) from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"too many pixels for this format: {error}", path) from error
    except Exception as error:  # Decoders raise anything from SyntaxError to struct.error.
        reason = getattr(error, "strerror", None) or f"cannot decode the image: {error}"
        raise ImageError(reason, path) from error
