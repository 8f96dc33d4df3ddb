"""Photos as people have them."""

import os
import pickle
import struct
import subprocess
import sys
import warnings
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from dpm.io import ImageError, as_image, check_image, find_images, load_image


@pytest.fixture
def pixels():
    small = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)
    return np.array(Image.fromarray(small).resize((90, 60), Image.Resampling.BILINEAR))


def mean_difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def png_bytes(width, height, rows=b"", depth=8, colour_type=0, transparent=None):
    def chunk(name, data):
        body = name + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
        + (chunk(b"tRNS", transparent) if transparent else b"")
        + chunk(b"IDAT", zlib.compress(rows, 1))
        + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("options", [{}, {"max_side": 23, "gray": True}])
def test_path_array_and_pil_image_agree_on_every_sample_file(shared_data, options):
    paths = find_images(shared_data / "formats")
    assert len(paths) > 90
    for path in paths:
        expected = as_image(path, **options)
        assert expected.dtype == np.uint8
        assert_array_equal(as_image(load_image(path), **options), expected, err_msg=path)
        if not path.endswith("large-profile.png"):  # Pillow cannot open this one.
            with Image.open(path) as image:
                assert_array_equal(as_image(image, **options), expected, err_msg=path)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".webp", ".jpg"])
@pytest.mark.parametrize(
    ("orientation", "store"),
    {
        1: np.copy,
        2: np.fliplr,
        3: lambda a: np.rot90(a, 2),
        4: np.flipud,
        5: lambda a: a.swapaxes(0, 1),
        6: np.rot90,
        7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
        8: lambda a: np.rot90(a, -1),
    }.items(),
)
def test_exif_orientation_is_applied_once(tmp_path, pixels, suffix, orientation, store):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"photo{suffix}"
    Image.fromarray(store(pixels)).save(path, exif=exif)
    assert mean_difference(load_image(path), pixels) < 6


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    path = tmp_path / f"deep{suffix}"
    Image.fromarray(np.array([[0, 0x4040, 0x8080, 0xFFFF]], np.uint16)).save(path)
    assert_array_equal(load_image(path)[0, :, 0], [0, 0x40, 0x80, 0xFF])


@pytest.mark.parametrize("values", [[0, 0.2, 1], [0, 51, 255], [0, 13107, 65535], [-1, 0, 4]])
def test_float_tiffs_use_the_range_that_fits(tmp_path, values):
    Image.fromarray(np.array([values], np.float32)).save(tmp_path / "float.tiff")
    assert_array_equal(as_image(tmp_path / "float.tiff", gray=True), [[0, 51, 255]])


def test_transparency_is_laid_on_white(tmp_path):
    rgba = np.array([[[9, 9, 9, 0], [0, 0, 0, 128], [1, 2, 3, 255]]], np.uint8)
    Image.fromarray(rgba).save(tmp_path / "alpha.png")
    expected = [[[255, 255, 255], [127, 127, 127], [1, 2, 3]]]
    assert_array_equal(load_image(tmp_path / "alpha.png"), expected)
    assert_array_equal(as_image(rgba), expected)


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "transparent"),
    [
        (2, 0, b"\x40", b"\0\1"),
        (4, 0, b"\x50", b"\0\5"),
        (8, 0, b"\x55\0", b"\0\x55"),
        (16, 0, b"\x55\x55\0\0", b"\x55\x55"),
        (8, 2, b"\1\2\3\0\0\0", b"\0\1\0\2\0\3"),
        (16, 2, b"\1\1\2\2\3\3" + bytes(6), b"\1\1\2\2\3\3"),
    ],
)
def test_a_transparent_colour_is_white_at_any_depth(tmp_path, depth, colour_type, row, transparent):
    path = tmp_path / "keyed.png"
    path.write_bytes(png_bytes(2, 1, b"\0" + row, depth, colour_type, transparent))
    assert_array_equal(as_image(path, gray=True), [[255, 0]])


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", ".jpg"), ("CMYK", ".tif"), ("P", ".gif")])
def test_other_colour_modes_become_rgb(tmp_path, pixels, mode, suffix):
    image = Image.fromarray(pixels)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / f"a{suffix}")
    assert mean_difference(load_image(tmp_path / f"a{suffix}"), pixels) < 8


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_an_animation_gives_its_first_frame(tmp_path, suffix):
    red, blue = Image.new("RGB", (8, 8), "red"), Image.new("RGB", (8, 8), "blue")
    red.save(tmp_path / f"film{suffix}", save_all=True, append_images=[blue])
    assert mean_difference(load_image(tmp_path / f"film{suffix}"), np.array(red)) < 3


@pytest.mark.parametrize("name", ["really_png.JPG", "no_suffix", "猫 кошка قطة.png"])
@pytest.mark.parametrize("file_format", ["PNG", "BMP", "JPEG2000", "PPM"])
def test_the_name_does_not_matter(tmp_path, pixels, name, file_format):
    Image.fromarray(pixels).save(tmp_path / name, file_format)
    assert_array_equal(load_image(tmp_path / name), pixels)


def test_heic_opens_upright(tmp_path, pixels):
    pillow_heif = pytest.importorskip("pillow_heif")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored = pillow_heif.from_pillow(Image.fromarray(np.rot90(pixels)))
    stored.save(tmp_path / "phone.HEIC", quality=90, exif=exif.tobytes())
    assert mean_difference(load_image(tmp_path / "phone.HEIC"), pixels) < 6


def test_heic_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "phone.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(ImageError, match=r"phone\.heic.*dpm-openset\[heic\]"):
        load_image(tmp_path / "phone.heic")


def test_arrays_of_every_usual_type_agree(pixels):
    forms = [pixels / 255, np.float32(pixels / 255), pixels.astype(int), pixels * np.uint16(257)]
    for form in [*forms, np.asfortranarray(pixels), pixels.tolist()]:
        assert_array_equal(as_image(form), pixels)
    assert_array_equal(as_image(pixels[:, :, :1], gray=True), pixels[:, :, 0])
    assert_array_equal(as_image(np.eye(2, dtype=bool), gray=True), [[255, 0], [0, 255]])


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.full((5, 5), 200.0), r"\[0, 1\].*divide by 255"),
        (np.full((5, 5), np.nan), "NaN"),
        (np.full((5, 5), 300), r"\[0, 255\]"),
        (np.zeros((3, 8, 8)), "channels last"),
        (np.zeros(7), "RGB, not BGR"),
        (np.zeros((0, 4)), "no pixels"),
        (np.full((2, 2), "a"), "numbers"),
        (None, "NoneType"),
    ],
)
def test_unusable_arrays_say_what_is_expected(image, message):
    with pytest.raises(ImageError, match=message):
        as_image(image)


@pytest.mark.parametrize(
    ("shape", "expected"), [((1, 1), (1, 1)), ((1, 9000), (1, 100)), ((400, 300), (100, 75))]
)
def test_scaling_keeps_the_aspect_and_never_enlarges(shape, expected):
    assert as_image(np.zeros(shape), max_side=100, gray=True).shape == expected


def test_the_callers_image_is_left_alone(tmp_path):
    (tmp_path / "keyed.png").write_bytes(png_bytes(1, 1, b"\0\5", transparent=b"\0\5"))
    with Image.open(tmp_path / "keyed.png") as image:
        as_image(image)
        assert (image.getpixel((0, 0)), image.info["transparency"]) == (5, 5)


def test_unreadable_files_are_named(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "whole.jpg")
    whole = (tmp_path / "whole.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    (tmp_path / "header.jpg").write_bytes(whole[:9])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "program.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    (tmp_path / "folder.jpg").mkdir()
    os.mkfifo(tmp_path / "pipe.jpg")
    reasons = {
        "cut": "truncated",
        "header": "cannot decode",
        "empty": "empty",
        "program": "not a JPEG",
        "folder": "a folder",
        "pipe": "not a regular file",
        "missing": "No such file",
    }
    for name, reason in reasons.items():
        with pytest.raises(ImageError, match=rf"{name}\.jpg: .*{reason}") as caught:
            load_image(tmp_path / f"{name}.jpg")
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
        assert reason in check_image(f"{tmp_path}/{name}.jpg").reason
    assert check_image(f"{tmp_path}/whole.jpg") is None


def test_a_200_megapixel_header_passes_without_touching_pillows_limit(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    (tmp_path / "phone.png").write_bytes(png_bytes(16320, 12240, bytes(16321 * 12240)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert as_image(tmp_path / "phone.png", max_side=400, gray=True).shape == (300, 400)
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced cap on address space")
def test_oversized_images_fail_cleanly_under_a_memory_cap(tmp_path):
    (tmp_path / "bomb.png").write_bytes(png_bytes(60000, 60000))
    (tmp_path / "thread.png").write_bytes(png_bytes(1, 200_000_000))
    (tmp_path / "allowed.png").write_bytes(png_bytes(15000, 15000, colour_type=2))
    script = """if True:
        import resource, sys
        from dpm.io import ImageError, load_image
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
        for path in sys.argv[1:]:
            try:
                load_image(path)
            except ImageError as error:
                print(error.reason)
    """
    paths = [tmp_path / f"{name}.png" for name in ("bomb", "thread", "allowed")]
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    bomb, thread, allowed = run.stdout.splitlines()
    assert "the limit is 250,000,000" in bomb
    assert "the limit is" in thread
    assert "not enough memory" in allowed
