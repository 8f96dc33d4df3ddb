import numpy as np
import pytest
from synthetic_photos import CLASSES, STRANGER, draw_folder

import dpm
from dpm.experiments.look_alikes import PhotoSet, _reproduce, reproduce


def make_folders(root, sizes):
    for label, size in sizes.items():
        (root / label).mkdir(parents=True)
        for number in range(size):
            (root / label / f"{number:02}.jpg").touch()
    return root


def test_a_draw_halves_the_classes_and_their_photos(tmp_path):
    photos = PhotoSet.read(make_folders(tmp_path, dict.fromkeys("abcde", 12)), max_per_class=9)
    draw = photos.draw(3)
    known_classes = set(photos.labels[draw.train])
    assert len(known_classes) == 2
    assert (len(draw.train), len(draw.known), len(draw.strangers)) == (8, 10, 10)
    assert set(photos.labels[draw.known]) == known_classes
    assert not known_classes & set(photos.labels[draw.strangers])
    assert sorted(np.r_[draw.train, draw.test, draw.spare]) == list(range(45))
    assert np.array_equal(photos.draw(3).test, draw.test)
    assert not np.array_equal(photos.draw(4).test, draw.test)


def test_a_burst_brings_only_its_first_shot(tmp_path):
    make_folders(tmp_path, dict.fromkeys("abcd", 4) | {"a/burst": 3})
    photos = PhotoSet.read(tmp_path)
    assert np.sum(photos.labels == "a") == 5
    assert [len(shots) for shots in photos.bursts[:5]] == [1, 1, 1, 1, 3]
    assert photos.paths[4] == str(tmp_path / "a" / "burst" / "00.jpg")


@pytest.mark.parametrize(
    ("sizes", "message"),
    [(dict.fromkeys("abc", 9), "at least 4"), (dict.fromkeys("abc", 9) | {"d": 3}, "'d' has 3")],
)
def test_too_small_a_set_is_refused(tmp_path, sizes, message):
    with pytest.raises(ValueError, match=message):
        PhotoSet.read(make_folders(tmp_path, sizes))


def test_the_experiment_measures_the_users_path_and_resumes(tmp_path, run, monkeypatch):
    folder, out = draw_folder(tmp_path / "pets", [*CLASSES, STRANGER], 12, seed=0), tmp_path / "out"
    results = reproduce(folder, out, presets=["scene"], n_draws=2, seed=5)

    photos = PhotoSet.read(folder)
    draw = photos.draw(6)
    model = dpm.ImageClassifier("scene", random_state=6)
    model.fit(photos.paths[draw.train], photos.labels[draw.train])
    expected = model.score(photos.paths[draw.test], photos.labels[draw.test])
    assert results.values("accuracy_o", "scene", "pets")[1] == pytest.approx(expected)
    assert np.isnan(results.mean("accuracy_o_told", "scene"))  # Two known classes are too few.
    assert len((out / "draws.csv").read_text().splitlines()) == 3

    monkeypatch.setattr(_reproduce, "measure", lambda *args: pytest.fail("A draw ran again."))
    (out / "report.html").unlink()
    options = "--presets", "scene", "--draws=2", "--seed=5"
    run("reproduce", "look-alikes", "--data", folder, "-o", out, *options)
    assert "pets" in (out / "report.html").read_text()
