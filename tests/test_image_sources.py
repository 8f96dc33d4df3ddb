"""The forms in which a photo may come, lists of them, and large JPEG files."""

import multiprocessing
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from dpm.io import (
    ImageError,
    _locks,
    as_image,
    check_image,
    content_key,
    image_list,
    image_name,
    load_image,
    prescaled,
)

PIXELS = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)


@pytest.fixture
def path(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def stream_of(data):
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    return os.fdopen(reading, "rb")


def test_a_file_may_be_a_path_its_bytes_or_open(path):
    data = path.read_bytes()
    with path.open("rb") as file, stream_of(data) as stream:
        file.read(5)
        forms = [path, bytes(path), data, bytearray(data), memoryview(data), BytesIO(data), file]
        for form in [*forms, file, stream]:
            assert_array_equal(load_image(form), PIXELS)
        assert file.tell() == 5
        assert {content_key(form) for form in forms} == {content_key(str(path))}
        assert [image_name(form) for form in forms] == [str(path)] * 2 + [None] * 4 + [str(path)]
        assert "pass its bytes" in check_image(stream).reason


def test_unusable_files_say_why(path):
    with path.open(encoding="utf-8") as text, pytest.raises(ImageError, match=r'a\.png: .*"rb"'):
        image_list([text])
    with path.open("rb") as file:
        pass
    reasons = [
        (file, "closed"),
        (b"", "empty"),
        (b"<html>\n404", "not a JPEG"),
        (b"absent.png", "No such file"),
    ]
    for image, reason in reasons:
        assert reason in check_image(image).reason


def test_an_open_file_may_be_read_by_many_threads(path):
    with path.open("rb") as file, ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(pixels, PIXELS) for pixels in pool.map(as_image, [file] * 50))


def test_a_list_outlives_its_open_files_and_its_working_folder(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with path.open("rb") as file, stream_of(path.read_bytes()) as stream:
        listed = image_list([file, stream, "./a.png", Path("a.png")])
    Path("other").mkdir()
    Image.new("RGB", (2, 2)).save("other/a.png")
    monkeypatch.chdir("other")
    for image in pickle.loads(pickle.dumps(image_list(listed))) * 2:
        assert_array_equal(as_image(image), PIXELS)
    assert list(map(image_name, listed)) == [str(path), None, "./a.png", "a.png"]
    assert type(image_name(listed[2])) is str


def test_keys_follow_the_pixels_and_their_shape():
    assert content_key(PIXELS) == content_key(PIXELS / 255) == content_key(Image.fromarray(PIXELS))
    assert len({content_key(p) for p in (PIXELS, PIXELS[::-1], PIXELS.reshape(30, 20, 3))}) == 3


def test_one_image_never_passes_for_many(path):
    first = np.moveaxis(PIXELS, 2, 0)
    arrays = [PIXELS, PIXELS[:, :, 0], PIXELS[:, :, :2], first, np.concatenate([first, first[:1]])]
    files = [path, str(path), path.read_bytes(), BytesIO(path.read_bytes())]
    nested = [PIXELS.tolist(), first.tolist(), list(PIXELS)]
    for lone in [*arrays, *files, *nested, Image.fromarray(PIXELS)]:
        with pytest.raises(ValueError, match=r"Write \["):
            image_list(lone)
    with pytest.raises(ValueError, match="column of paths"):
        image_list(pd.DataFrame({"path": [path]}))


def test_batches_pass():
    grey = PIXELS[:, :, 0]
    batches = [np.stack([PIXELS] * 3), np.stack([grey] * 5), [grey] * 3, grey[None]]
    batches += [iter([PIXELS.tolist()]), np.array(["a", "b"]), pd.Series(["a", "b", "c"])]
    batches.append([grey.tolist(), grey.tolist(), grey.T.tolist()])
    assert [len(image_list(batch)) for batch in batches] == [3, 5, 3, 1, 1, 2, 3, 3]


def jpeg(size, **options):
    Image.fromarray(PIXELS).resize(size, Image.Resampling.BILINEAR).save(
        file := BytesIO(), "JPEG", **options
    )
    return file.getvalue()


def test_only_large_jpeg_files_are_prescaled(path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    large = jpeg((2400, 1600), exif=exif)
    reduced = prescaled(large, 320)
    assert reduced.shape == (600, 400, 3)
    change = as_image(reduced, max_side=320).astype(int) - as_image(large, max_side=320)
    assert np.abs(change).mean() < 2
    for image, side in [
        (large, 1000),
        (large, None),
        (jpeg((900, 600)), 9),
        (path, 2),
        (PIXELS, 2),
    ]:
        assert prescaled(image, side) is image
    with pytest.raises(ImageError, match="truncated"):
        prescaled(large[:-999], 320)


@pytest.mark.parametrize(("progressive", "waits"), [(False, False), (True, True)])
def test_a_huge_progressive_jpeg_waits_its_turn_at_any_scale(monkeypatch, progressive, waits):
    monkeypatch.setattr(_locks, "_HUGE_PIXELS", 10_000)
    file = jpeg((200, 200), progressive=progressive)
    with ThreadPoolExecutor(1) as pool:
        with _locks.MemoryClaim() as claim:
            claim.hold(200, 200)
            checking = threading.Event()
            pool.submit(check_image, file).add_done_callback(lambda _: checking.set())
            assert checking.wait(0.3 if waits else 60) is not waits
        assert checking.wait(60)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_threads(monkeypatch):
    monkeypatch.setattr(_locks, "_HUGE_PIXELS", 1)
    image, holding, done = Image.fromarray(PIXELS), threading.Event(), threading.Event()

    def hold_the_locks():
        with _locks.lock_for(image), _locks.MemoryClaim() as claim:
            claim.hold(2, 2)
            holding.set()
            done.wait()

    threading.Thread(target=hold_the_locks).start()
    holding.wait()
    child = multiprocessing.get_context("fork").Process(target=as_image, args=[image], daemon=True)
    child.start()
    child.join(30)
    done.set()
    assert child.exitcode == 0
