import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic_photos import CLASSES, STRANGER, draw_photos

import dpm
from dpm.features import PretrainedEmbedding
from dpm.features.networks import _loading


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch", reason="needs the pretrained extra")
    return pytest.importorskip("transformers", reason="needs the pretrained extra")


def save_tiny_network(transformers, folder, seed):
    transformers.set_seed(seed)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    _loading._load.cache_clear()


def test_the_preset_with_its_real_weights(transformers, tmp_path):
    model = dpm.ImageClassifier("dinov2", random_state=0).fit(*draw_photos(CLASSES, 6, seed=0))
    photos, labels = draw_photos((*CLASSES, STRANGER), 2, seed=1)
    dpm.save(model, tmp_path / "model.dpm")
    decisions = dpm.load(tmp_path / "model.dpm").explain(photos)
    assert_array_equal(decisions.best_guess[:6], labels[:6])
    assert_array_equal(decisions.label[6:], "unknown")
    assert model.classifier_.n_features_in_ == 384


def test_batches_from_a_local_folder(transformers, tmp_path):
    save_tiny_network(transformers, tmp_path, seed=0)
    photos, _ = draw_photos(CLASSES, 2, seed=0)
    embedding = PretrainedEmbedding(tmp_path, image_size=28, batch_size=4, device="cpu")
    vectors = embedding.transform(photos)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert_allclose(embedding.set_params(batch_size=1).transform(photos), vectors, atol=1e-5)
    with pytest.raises(ValueError, match="Cannot use the device 'abacus'"):
        embedding.set_params(device="abacus").transform(photos)


def test_other_weights_under_the_same_name_are_refused(transformers, tmp_path):
    save_tiny_network(transformers, tmp_path, seed=0)
    embedding = PretrainedEmbedding(tmp_path, image_size=28).fit()
    save_tiny_network(transformers, tmp_path, seed=1)
    with pytest.raises(ValueError, match="not those that this model was trained with"):
        embedding.transform([np.zeros((8, 8), np.uint8)])


def test_a_folder_without_weights_is_named(transformers, tmp_path):
    with pytest.raises(OSError, match=f"Cannot load the pretrained weights '{tmp_path}'"):
        PretrainedEmbedding(tmp_path).fit()


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[pretrained\]'"):
        PretrainedEmbedding(device="cuda").fit()
