import numpy as np
import pytest

import dpm
from dpm import OpenSetClassifier

CENTRES = {"ant": (0, 0), "bee": (1.5, 0), "cow": (9, 0), "dog": (0, 9)}


def animals(count, seed, names=tuple(CENTRES)):
    y = np.repeat(names, count)
    return np.random.default_rng(seed).normal([CENTRES[name] for name in y]), y


@pytest.fixture
def model():
    return OpenSetClassifier(random_state=0).fit(*animals(60, 0))


def test_it_foretells_the_accuracy_and_names_the_confused_classes(model):
    X, y = animals(500, 1)
    quality, (low, high) = model.quality_, model.quality_.accuracy_interval
    assert low < np.mean(model.explain(X).best_guess == y) < high < low + 0.1
    assert {confusion[:2] for confusion in quality.most_confused[:2]} == {
        ("ant", "bee"),
        ("bee", "ant"),
    }
    assert "'ant' taken for 'bee'" in str(quality)
    assert "Check the labels" in str(quality)


def test_it_follows_the_threshold_and_survives_saving(model, tmp_path):
    lenient = model.set_threshold(false_reject_rate=0.01).quality_
    strict = model.set_threshold(false_reject_rate=0.3).quality_
    assert lenient.strangers_caught + 0.1 < strict.strangers_caught
    assert strict.known_rejected == pytest.approx(0.3, abs=0.05)
    assert (
        model.set_threshold(false_reject_rate=0.1, per_class=True).quality_.known_rejected <= 0.15
    )
    dpm.save(model, tmp_path / "model.dpm")
    assert dpm.load(tmp_path / "model.dpm").quality_ == model.quality_


def test_copies_add_no_confidence():
    X, y = animals(20, 0)
    X = X @ np.random.default_rng(0).normal(size=(2, 20))
    quality = OpenSetClassifier(random_state=0).fit(np.tile(X, (3, 1)), np.tile(y, 3)).quality_
    assert set(quality.class_sizes.values()) == {20}


@pytest.mark.parametrize(
    ("names", "rule"), [(["ant"], "auto"), (["ant", "cow"], "auto"), (list(CENTRES), "counts")]
)
def test_it_says_when_strangers_cannot_be_foretold(names, rule):
    quality = OpenSetClassifier(rule=rule, random_state=0).fit(*animals(8, 0, names)).quality_
    assert quality.strangers_caught is quality.strangers_caught_interval is None
    assert "cannot be told" in str(quality)
    assert "More examples of 'ant' (8)" in str(quality)
