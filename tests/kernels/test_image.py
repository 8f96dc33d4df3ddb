"""The compiled image kernels against plain versions, and what their bindings refuse."""

import image_oracles as oracles
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_oracles import textured
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from dpm._support.threads import thread_limit
from dpm.kernels._image import dense_sift, harris_laplace, keypoint_sift, scene_features

shapes = st.tuples(st.integers(1, 50), st.integers(1, 70))
seeds = st.integers(0, 2**16)


def strided(image):
    """The same pixels, not contiguous."""
    return np.repeat(image, 2, axis=1)[:, ::2]


def coloured(shape, seed):
    return np.dstack([textured(shape, seed + channel) for channel in range(3)])


def random_frames(shape, count, seed):
    """Some reach past the edges, and a few lie wholly outside."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(-0.1, 1.1, (count, 2)) * shape[::-1]
    return np.column_stack([places, 2 ** rng.uniform(1, 5, count)]).astype(np.float32)


def assert_descriptors_close(got, expected, root):
    # A square root magnifies the rounding of values near zero.
    power = 2 if root else 1
    assert got.dtype == np.float32
    assert_allclose(got**power, expected**power, atol=3e-4)


def check_dense(gray, step, sizes, min_contrast, root):
    descriptors, centres = dense_sift(
        strided(gray), step, sizes, min_contrast=min_contrast, root=root
    )
    expected, expected_centres = oracles.dense_sift(gray, step, sizes, min_contrast, root)
    assert_array_equal(centres, expected_centres)
    assert_descriptors_close(descriptors, expected, root)
    return len(descriptors)


@pytest.mark.parametrize("step, sizes, root", [(4, (4, 6, 8), True), (3, (5, 1, 30), False)])
def test_dense_sift(simd, threads, step, sizes, root):
    assert check_dense(textured((45, 83), 0), step, sizes, 0.0, root) > 100


def test_dense_sift_leaves_out_faint_patches(simd, threads):
    gray = textured((41, 90), 1)
    everything = check_dense(gray, 4, (3, 5), 0.001, True)
    gray[:, 35:] = 200
    assert 0 < check_dense(gray, 4, (3, 5), 0.001, True) < 0.6 * everything


@given(shapes, seeds, st.integers(2, 20), st.lists(st.integers(1, 12), max_size=3), st.booleans())
def test_dense_sift_on_any_shape(shape, seed, step, sizes, root):
    check_dense(textured(shape, seed), step, sizes, 0.001, root)


def check_corners(gray, threshold):
    got, expected = (
        harris_laplace(strided(gray), threshold),
        oracles.harris_laplace(gray, threshold),
    )
    # Rounding may settle a near tie either way.
    distances = cdist(got * [1, 1, 1, 100], expected * [1, 1, 1, 100])
    matched = (distances < 0.02).sum()
    assert len(got) + len(expected) - 2 * matched <= 1
    return matched


def test_harris_laplace(simd, threads):
    assert check_corners(textured((97, 131), 2), 0.002) > 100


def test_harris_laplace_threshold_drops_the_weak():
    gray = textured((97, 131), 2)
    corners = harris_laplace(gray, 0)
    cut = np.sort(corners[:, 3])[40:42].mean()
    assert_array_equal(harris_laplace(gray, cut), corners[corners[:, 3] > cut])


@given(shapes, seeds)
def test_harris_laplace_on_any_shape(shape, seed):
    check_corners(textured(shape, seed), 0.002)


def check_keypoints(gray, frames, upright, root):
    got = keypoint_sift(strided(gray), strided(frames), upright=upright, root=root)
    assert_descriptors_close(got, oracles.keypoint_sift(gray, frames, upright, root), root)


@pytest.mark.parametrize("upright, root", [(True, False), (False, True)])
def test_keypoint_sift(simd, threads, upright, root):
    check_keypoints(textured((75, 101), 3), random_frames((75, 101), 70, 3), upright, root)


@given(st.tuples(st.integers(12, 50), st.integers(1, 70)), seeds, st.integers(0, 5))
def test_keypoint_sift_on_any_shape(shape, seed, count):
    check_keypoints(textured(shape, seed), random_frames(shape, count, seed), True, False)


def test_frames_far_from_the_image_give_zeros(simd):
    frames = np.float32([[-9e8, 9e8, 1], [9e8, 3, 1e-30], [500, 500, 4]])
    assert not keypoint_sift(textured((9, 9), 0), frames, upright=False, root=True).any()


def check_scene(rgb, wavelengths):
    got = scene_features(strided(rgb), wavelengths).reshape(9, 9, 2)
    expected = oracles.scene_features(rgb, wavelengths).reshape(9, 9, 2)
    assert_allclose(got[:, :3], expected[:, :3], atol=1e-6)
    # Rounding may put a response that lies on the edge of a bin on its other side.
    block_pixels = max(1, rgb.shape[0] // 3) * max(1, rgb.shape[1] // 3)
    assert_allclose(got[:, 3:], expected[:, 3:], atol=1e-6 + 0.25 / block_pixels)


@pytest.mark.parametrize("wavelengths", [[2], [4, 9], [32, 5.5, 3]])
def test_scene_features(simd, threads, wavelengths):
    check_scene(coloured((61, 83), 4), wavelengths)


@given(shapes, seeds, st.lists(st.floats(2, 8), min_size=1, max_size=2))
def test_scene_features_on_any_shape(shape, seed, wavelengths):
    check_scene(coloured(shape, seed), wavelengths)


def test_results_do_not_depend_on_the_threads():
    gray, frames = textured((90, 120), 5), random_frames((90, 120), 300, 5)

    def everything(threads):
        with thread_limit(threads):
            return (
                *dense_sift(gray, 4, (4, 6, 8), min_contrast=0.04, root=True),
                harris_laplace(gray, 0.002),
                keypoint_sift(gray, frames, upright=False, root=False),
                scene_features(coloured((40, 50), 5), (4, 9)),
            )

    for one, several in zip(everything(1), everything(4), strict=True):
        assert_array_equal(one, several)


GRAY, FRAMES = np.zeros((20, 20), np.uint8), np.float32([[5, 5, 2]])


@pytest.mark.parametrize("shape", [(20,), (0, 20), (20, 0), (1, 40_000), (0, 5, 3), (5, 5, 4)])
@pytest.mark.parametrize(
    "kernel",
    [
        lambda image: dense_sift(image, 4, [4], min_contrast=0, root=True),
        lambda image: harris_laplace(image, 0),
        lambda image: keypoint_sift(image, FRAMES, upright=True, root=True),
        lambda image: scene_features(image, 4),
    ],
)
def test_refuses_a_wrong_shape(kernel, shape):
    with pytest.raises(ValueError, match="image"):
        kernel(np.zeros(shape, np.uint8))


@pytest.mark.parametrize(
    "step, sizes, contrast",
    [(0, [4], 0), (2**62, [4], 0), (4, [0], 0), (4, [129], 0), (4, [[4]], 0), (4, [4], np.nan)],
)
def test_dense_sift_refuses_wrong_settings(step, sizes, contrast):
    with pytest.raises(ValueError, match="must"):
        dense_sift(GRAY, step, sizes, min_contrast=contrast, root=True)


@pytest.mark.parametrize("frame", [[1, 1], [np.nan, 1, 1], [1, np.inf, 1], [1, 1, 0], [1, 1, 1e30]])
def test_keypoint_sift_refuses_wrong_frames(frame):
    with pytest.raises(ValueError, match="frames must"):
        keypoint_sift(GRAY, np.array([frame]), upright=True, root=True)


@pytest.mark.parametrize("wavelengths", [[1.9], [4, 33], [np.nan], [], [4] * 9, 4])
def test_scene_features_refuse_wrong_wavelengths(wavelengths):
    with pytest.raises(ValueError, match="wavelength"):
        scene_features(np.zeros((5, 5, 3), np.uint8), wavelengths)
