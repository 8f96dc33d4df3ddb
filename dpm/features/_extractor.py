"""What a view needs from the stage that looks at pixels."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from dpm._support.geometry import Geometry


@runtime_checkable
class Extractor(Protocol):
    """Describes images: each by one vector, or by local descriptors for an encoder to pool."""

    @property
    def max_side(self) -> int | None:
        """No detail is used beyond that of an image whose longer side has this many pixels."""

    @property
    def batch_size(self) -> int:
        """The most images to give `extract` at once."""

    @property
    def thread_safe(self) -> bool:
        """Whether several threads may call `extract` at once."""

    @property
    def geometry(self) -> Geometry | None:
        """How the vectors are to be compared. None leaves it to the encoder, or to a guess."""

    def fit(self, images: Any = None, y: Any = None, /) -> Any:
        """Learn what is needed from a sample of the training images, which are not yet decoded."""

    def extract(self, images: Sequence[Any], /) -> Sequence[Any]:
        """For each path, array or PIL image, a vector or a ``(descriptors, positions)`` pair."""
