"""Read JPEG files, also those with damaged metadata or without their end marker."""

import hashlib
import re
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from PIL.JpegImagePlugin import JpegImageFile

from dpm.io._limits import check_size
from dpm.io._locks import MemoryClaim

_END = b"\xff\xd9"
_START_OF_SCAN, _COMMENT, _APPLICATIONS = 0xDA, 0xFE, range(0xE0, 0xF0)
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # Not a stuffed byte, and not a restart.
_EXIF = b"Exif\0\0"
# What shapes the picture, and the size below which such a segment is damaged.
_NEEDED_METADATA = {b"JFIF\0": 14, b"Adobe": 12, b"ICC_PROFILE\0": 14}
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_NOISE = bytes(range(254, 0, -1))


def read_jpeg(file: BinaryIO, claim: MemoryClaim, min_side: int | None = None) -> JpegImageFile:
    """Decode a JPEG file: in full, or as small as leaves `min_side` pixels on the longer side."""
    try:
        return _decode(jpeg_header(file), claim, min_side)
    except OSError:
        file.seek(0)
        data = file.read().removesuffix(b"\xff")
        if not _lacks_only_the_end(data, claim):
            raise
        return _decode(jpeg_header(BytesIO(data + _END)), claim, min_side)


def jpeg_header(file: BinaryIO) -> JpegImageFile:
    """Open a JPEG file without decoding it."""
    file.seek(0)
    try:
        return JpegImageFile(file)
    except (SyntaxError, ValueError, ArithmeticError):
        file.seek(0)
        return _without_metadata(file.read())


def _decode(image: JpegImageFile, claim: MemoryClaim, min_side: int | None) -> JpegImageFile:
    check_size(*image.size)
    if image.info.get("progressive"):  # Its coefficients are all in memory, at any scale.
        claim.hold(*image.size)
    if min_side is not None:
        image.draft(None, (min_side, 1) if image.width > image.height else (1, min_side))
    claim.hold(*image.size)
    image.load()
    return image


def _segments(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Yield the marker, content and offset of each segment before the end marker."""
    position = 2
    while (found := _MARKER.search(data, position)) and found[0] != _END:
        start = found.end()
        position = start + int.from_bytes(data[start : start + 2])
        yield found[0][1], data[start + 2 : position], found.start()


def _without_metadata(data: bytes) -> JpegImageFile:
    kept, exif = [data[:2]], b""
    for marker, content, offset in _segments(data):
        if marker == _START_OF_SCAN:
            kept.append(data[offset:])
            break
        if (marker != _COMMENT and marker not in _APPLICATIONS) or _is_needed(content):
            kept.append(data[offset : offset + 4] + content)
        elif content.startswith(_EXIF):
            exif = exif or content
    image = JpegImageFile(BytesIO(b"".join(kept)))
    if exif:  # Only now, so that nothing but the orientation is ever asked of it.
        image.info["exif"] = exif
    return image


def _is_needed(content: bytes) -> bool:
    return any(
        content.startswith(name) and len(content) >= n for name, n in _NEEDED_METADATA.items()
    )


def _lacks_only_the_end(data: bytes, claim: MemoryClaim) -> bool:
    """The decoder fills whatever an end marker cuts off, so appending one proves nothing.

    The picture is whole if every scan has begun, and noise after the last one changes no pixel.
    """
    if not _has_every_scan(data):
        return False
    # The file may stop just before a restart marker, and the decoder would skip noise up to it.
    restarts = len(_RESTART.findall(data, data.rfind(bytes([0xFF, _START_OF_SCAN]))))
    noise = _NOISE + bytes([0xFF, 0xD0 + restarts % 8]) + _NOISE
    return _pixel_digest(data + _END, claim) == _pixel_digest(data + noise + _END, claim)


def _has_every_scan(data: bytes) -> bool:
    """Whether the scans reach the last bit of all 64 coefficients of each component."""
    finished: set[tuple[int, int]] = set()
    for marker, content, _ in _segments(data):
        if marker == _START_OF_SCAN and content and len(content) == 2 * content[0] + 4:
            components, (first, last, bits) = content[1:-3:2], content[-3:]
            if bits & 0x0F == 0:
                finished.update((c, k) for c in components for k in range(first, last + 1))
    return bool(finished) and len(finished) == 64 * len(jpeg_header(BytesIO(data)).getbands())


def _pixel_digest(data: bytes, claim: MemoryClaim) -> bytes:
    return hashlib.sha256(_decode(jpeg_header(BytesIO(data)), claim, None).tobytes()).digest()
