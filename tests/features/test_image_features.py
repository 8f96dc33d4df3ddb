"""DenseSIFT, HarrisLaplaceSIFT and SceneFeatures as their users meet them."""

import numpy as np
import pytest
from image_oracles import textured
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from repeatability import repeatability, warp
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import dpm
from dpm.features import DenseSIFT, HarrisLaplaceSIFT, SceneFeatures
from dpm.io import ImageError
from dpm.kernels._image import harris_laplace

local = pytest.mark.parametrize("features", [DenseSIFT(), HarrisLaplaceSIFT()], ids=repr)
every = pytest.mark.parametrize(
    "features", [DenseSIFT(), HarrisLaplaceSIFT(), SceneFeatures()], ids=repr
)
PHOTO = textured((150, 200), 0)


@every
def test_a_path_an_array_and_a_pil_image_agree(features, photo_folder):
    path = photo_folder / "cat" / "00.png"
    with Image.open(path) as image:
        first, *others = features.transform([path, str(path), np.asarray(image), image])
    assert first.size and first.dtype == np.float32
    for other in others:
        assert_array_equal(first, other)


@every
def test_works_unfitted_in_a_pipeline_and_survives_saving(features, tmp_path):
    dpm.save(features, tmp_path / "features.dpm")
    copy = make_pipeline(clone(dpm.load(tmp_path / "features.dpm")))
    assert_array_equal(copy.transform([PHOTO])[0], features.fit_transform([PHOTO])[0])


@every
def test_errors_say_what_is_wrong(features, tmp_path):
    with pytest.raises(TypeError, match="sequence of images"):
        features.transform("photo.jpg")
    with pytest.raises(ImageError, match=r"missing\.jpg"):
        features.transform([PHOTO, tmp_path / "missing.jpg"])


@pytest.mark.parametrize(
    "features, name",
    [
        (DenseSIFT(0), "step"),
        (DenseSIFT(2.5), "step"),
        (DenseSIFT(1, max_side=4000), "raise step"),
        (DenseSIFT(bin_sizes=4), "bin_sizes"),
        (DenseSIFT(bin_sizes=()), "bin_sizes"),
        (DenseSIFT(bin_sizes=(4, 500)), "bin_sizes"),
        (DenseSIFT(root="yes"), "root"),
        (HarrisLaplaceSIFT(np.nan), "threshold"),
        (HarrisLaplaceSIFT(max_points=0), "max_points"),
        (HarrisLaplaceSIFT(max_side=10**6, enlarge=True), "max_side"),
        (SceneFeatures((4, 1)), "wavelengths"),
        (SceneFeatures(4), "wavelengths"),
    ],
)
def test_wrong_parameters_are_named(features, name):
    with pytest.raises(ValueError, match=name):
        features.fit([PHOTO])
    with pytest.raises(ValueError, match=name):
        features.describe(PHOTO)


@local
@pytest.mark.parametrize(
    "image", [np.full((60, 80), 131), PHOTO[:1, :1], PHOTO[:2], textured((5000, 3), 0)]
)
def test_blank_tiny_and_thin_images_have_no_descriptors(features, image):
    descriptors, positions = features.describe(image)
    assert (descriptors.shape, positions.shape) == ((0, 128), (0, 2))


@local
def test_descriptors_are_unit_vectors_placed_where_the_detail_is(features):
    image = np.full((120, 300), 128, np.uint8)
    image[10:50, 220:290] = PHOTO[:40, :70]
    descriptors, positions = features.describe(image)
    assert_allclose(np.linalg.norm(descriptors, axis=1), 1, atol=1e-5)
    assert positions.dtype == np.float32
    assert ((positions >= 0) & (positions <= 1)).all()
    assert_allclose(np.median(positions, axis=0), (255 / 300, 30 / 120), atol=0.08)


def test_images_are_scaled_to_max_side():
    def count(shape, **options):
        return len(DenseSIFT(max_side=100, **options).describe(textured(shape, 1))[0])

    assert count((150, 300)) == count((50, 100)) == count((25, 50), enlarge=True) > count((25, 50))


def test_max_points_keeps_the_strongest_corners():
    _, positions = HarrisLaplaceSIFT(max_points=10).describe(PHOTO)
    corners = harris_laplace(PHOTO, 0)
    strongest = corners[np.argsort(corners[:, 3])[:-11:-1], :2]
    assert_allclose(positions * (200, 150) - 0.5, strongest, atol=1e-3)


def test_the_corners_of_a_square_are_found():
    image = np.zeros((100, 100), np.uint8)
    image[30:70, 30:70] = 255
    corners = harris_laplace(image, 0.05)
    distances = cdist([(x, y) for x in (29.5, 69.5) for y in (29.5, 69.5)], corners[:, :2])
    assert (distances / corners[:, 2]).min(axis=1).max() < 2


@pytest.mark.parametrize("degrees, zoom", [(20, 1), (45, 1), (90, 1), (0, 0.7), (0, 2), (30, 1.4)])
def test_corners_repeat_under_rotation_and_scaling(degrees, zoom):
    warped, move = warp(PHOTO, degrees, zoom)
    unrelated, _ = warp(textured(PHOTO.shape, 1), degrees, zoom)
    before, after, other = (harris_laplace(image, 0.002) for image in (PHOTO, warped, unrelated))
    assert repeatability(before, after, move, PHOTO.shape) > 0.55
    assert repeatability(before, other, move, PHOTO.shape) < 0.15


@pytest.mark.parametrize("upright, least, most", [(False, 0.7, 1), (True, 0, 0.2)])
def test_only_turned_descriptors_match_across_a_rotation(upright, least, most):
    warped, move = warp(PHOTO, 70, 1.2)
    features = HarrisLaplaceSIFT(upright=upright, magnification=3)
    (first, here), (second, there) = features.describe(PHOTO), features.describe(warped)
    expected = move(here * PHOTO.shape[::-1] - 0.5)
    apart = cdist(expected, there * warped.shape[::-1] - 0.5)
    matches = apart[np.arange(len(first)), cdist(first, second).argmin(axis=1)] < 3
    assert least <= matches[apart.min(axis=1) < 1].mean() <= most


def named_scene_features(image):
    features = SceneFeatures()
    return dict(zip(features.get_feature_names_out(), features.describe(image), strict=True))


def test_scene_colours_land_in_their_block():
    image = np.zeros((30, 30, 3), np.uint8)
    image[:10, 20:, 2] = 255
    named = named_scene_features(image)
    assert named["row0_column2_hue_mean"] == pytest.approx(1 / 6, abs=1 / 32)
    assert named["row0_column2_value_mean"] == pytest.approx(11 / 12)
    assert named["row2_column0_value_mean"] == pytest.approx(1 / 12)
    assert named["row0_column2_hue_std"] == 0


@pytest.mark.parametrize("angle", range(0, 180, 30))
def test_stripes_excite_the_filter_across_them(angle):
    y, x = np.mgrid[:60, :60]
    across = x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
    named = named_scene_features(0.5 + 0.2 * np.sin(2 * np.pi * across / 4))
    assert max(range(0, 180, 30), key=lambda a: named[f"row1_column1_gabor{a}_mean"]) == angle


def test_reds_on_either_side_of_zero_degrees_are_alike():
    image = np.zeros((30, 30, 3), np.uint8)
    image[::2], image[1::2] = (200, 10, 0), (200, 0, 10)
    assert named_scene_features(image)["row1_column1_hue_std"] <= 1 / 32


def test_texture_tells_direction_and_not_contrast():
    stripes = np.tile(np.sin(2 * np.pi * np.arange(90) / 6), (90, 1))
    faint, bold, flat = (
        named_scene_features(0.5 + contrast * stripes)["row1_column1_gabor0_mean"]
        for contrast in (0.25, 0.5, 0)
    )
    assert faint > 0.6
    assert bold == pytest.approx(faint, rel=0.2)  # With four times the energy.
    assert flat == 1 / 32


def test_scene_features_take_any_size_and_no_images():
    rows = SceneFeatures().transform([PHOTO[:1, :1], PHOTO[:2], textured((3000, 2), 0)])
    assert rows.shape == (3, 162)
    assert ((rows >= 0) & (rows <= 1)).all()
    assert SceneFeatures().transform([]).shape == (0, 162)
