"""Read PNG files, whatever the state of the chunks that don't shape the picture."""

import logging
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from dpm.io._locks import MemoryClaim
from dpm.io._pixels import from_array

_END = b"\0\0\0\0IEND\xaeB`\x82"  # The decoder insists on this chunk, which holds nothing.
_SIGNATURE_BYTES = 8
_HEADER = struct.Struct(">12x4sIIBB")  # Chunk name, width, height, depth and colour type.
_GREY = 0
_ORIENTATION_KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0")
_MAX_PROFILE_BYTES = 64 << 20


def read_png(file: BinaryIO, claim: MemoryClaim) -> Image.Image:
    """Open a PNG file. Pillow is shown the pixels alone, since it gives up on odd metadata."""
    name, width, height, depth, colour_type = _HEADER.unpack(file.read(_HEADER.size))
    if name == b"IHDR":
        claim.hold(width, height)
    file.seek(0)
    kept, metadata = [file.read(_SIGNATURE_BYTES)], []
    for name, chunk in _chunks(file):
        is_optional = name.isalpha() and name[:1].islower() and name != b"tRNS"
        if not is_optional:
            kept.append(chunk)
        elif _bears_on_the_picture(name, chunk[8:-4]) and _is_intact(chunk):
            metadata.append((name, chunk))

    data = b"".join(kept)
    image: Image.Image = PngImageFile(BytesIO(data))
    claim.hold(*image.size)
    if depth == 16 and colour_type != _GREY:  # Pillow would drop the low byte.
        image = _decode_deep_colour(data)
    for name, chunk in metadata:
        image.info.update(_read_metadata(name, chunk, header=b"".join(kept[:2])))
    return image


def _decode_deep_colour(data: bytes) -> Image.Image:
    import imagecodecs

    logging.getLogger("imagecodecs").addFilter(_is_not_about_interlacing)
    return from_array(imagecodecs.png_decode(data if data.endswith(_END) else data + _END))


def _is_not_about_interlacing(record: logging.LogRecord) -> bool:
    """The decoder remarks on every interlaced file, and reads it correctly."""
    return "Interlace handling" not in record.getMessage()


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk's name, and the chunk whole: length, name, content and checksum."""
    rest, position = file.read(), 0
    while position + 8 <= len(rest):
        length, name = struct.unpack_from(">I4s", rest, position)
        yield name, rest[position : position + length + 12]
        if name == b"IEND":
            return
        position += length + 12


def _bears_on_the_picture(name: bytes, content: bytes) -> bool:
    is_text = name in (b"tEXt", b"zTXt", b"iTXt")
    return name in (b"iCCP", b"eXIf") or (is_text and content.startswith(_ORIENTATION_KEYWORDS))


def _is_intact(chunk: bytes) -> bool:
    return zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])


def _read_metadata(name: bytes, chunk: bytes, header: bytes) -> dict[str | tuple[int, int], object]:
    """What one chunk adds to an image's `info`, which is nothing if it is malformed."""
    try:
        if name == b"iCCP":  # Pillow stops at 1 MB, and profiles with tables are larger.
            packed = chunk[8:-4].partition(b"\0")[2][1:]
            return {"icc_profile": zlib.decompressobj().decompress(packed, _MAX_PROFILE_BYTES)}
        return PngImageFile(BytesIO(header + chunk + b"\0\0\0\0IDAT")).info
    except (SyntaxError, ValueError, OSError, zlib.error):
        return {}
