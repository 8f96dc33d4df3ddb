import mixture_oracle as oracle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from dpm._support.threads import thread_limit
from dpm.kernels import fisher_vector
from dpm.kernels._mixture import (
    Mixture,
    cluster_statistics,
    joint_log_densities,
    mixture_statistics,
)

TOLERANCE = {np.float32: 2e-4, np.float64: 1e-11}
# (samples, components, dimensions): past a chunk, a word of posteriors and a tile's depth.
SHAPES = [(1, 1, 1), (13, 3, 5), (3301, 5, 17), (101, 67, 33), (29, 4, 301)]

each_precision = pytest.mark.parametrize("dtype", TOLERANCE)
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)


def problem(shape, dtype, seed=0):
    """Non-contiguous samples, and a mixture both in `dtype` and, equal to it, in float64."""
    n, k, d = shape
    rng = np.random.default_rng(seed)
    mixture = Mixture(*(part.astype(dtype) for part in oracle.random_mixture(rng, k, d)))
    X = rng.normal(size=(2 * n, d + 1)).astype(dtype)[::2, 1:]
    return X, mixture, [part.astype(np.float64) for part in mixture]


def assert_close(actual, expected, dtype):
    assert_allclose(actual, expected, rtol=0, atol=TOLERANCE[dtype] * np.abs(expected).max())


@each_precision
@each_shape
def test_densities_and_sums_match_the_oracle(simd, threads, shape, dtype):
    X, mixture, exact = problem(shape, dtype)
    densities = oracle.joint_log_densities(X, *exact)
    assert_close(joint_log_densities(X, mixture), densities, dtype)

    sums = mixture_statistics(X, mixture)
    expected = oracle.sums(X, softmax(densities, axis=1), exact[1])
    for actual, wanted in zip((sums.mass, sums.first, sums.second), expected, strict=True):
        assert_close(actual, wanted, dtype)
    assert_close(sums.log_likelihood, logsumexp(densities, axis=1).sum(), dtype)


@each_precision
@each_shape
def test_cluster_sums_match_the_oracle(simd, threads, shape, dtype):
    X, mixture, exact = problem(shape, dtype)
    distances = cdist(X, exact[1], "sqeuclidean")
    mass, first, second = oracle.sums(X, np.eye(shape[1])[distances.argmin(axis=1)], exact[1])
    sums = cluster_statistics(X, mixture.means)
    assert_array_equal(sums.mass, mass)
    assert_close(sums.first, first, dtype)
    assert_close(sums.second, second, dtype)
    assert_close(sums.log_likelihood, -distances.min(axis=1).sum() / 2, dtype)


@each_precision
@pytest.mark.parametrize("improved", [False, True])
@pytest.mark.parametrize("include_weights", [False, True])
def test_fisher_vector_matches_the_oracle(simd, threads, dtype, improved, include_weights):
    X, _, exact = problem((1601, 7, 19), dtype)
    vector = fisher_vector(X, *exact, improved=improved, include_weights=include_weights)
    assert vector.dtype == dtype
    expected = oracle.fisher_vector(X, *exact, improved, include_weights)
    if improved:  # The root magnifies rounding near zero, so compare before it.
        vector, expected = vector * np.abs(vector), expected * np.abs(expected)
    assert_close(vector, expected, dtype)


@given(st.tuples(st.integers(1, 60), st.integers(1, 70), st.integers(1, 40)), st.integers(0, 999))
def test_fisher_vector_of_any_shape(simd, shape, seed):
    X, mixture, _ = problem(shape, np.float64, seed)
    expected = oracle.fisher_vector(X, *mixture, improved=False, include_weights=True)
    assert_close(fisher_vector(X, *mixture, False, True), expected, np.float64)


def test_single_precision_survives_far_from_the_origin(simd):
    X, (weights, means, variances), _ = problem((500, 6, 8), np.float32)
    X, means = X + np.float32(1000), means + np.float32(1000)
    expected = oracle.fisher_vector(X, weights, np.asarray(means, float), variances, improved=False)
    assert_close(fisher_vector(X, weights, means, variances, improved=False), expected, np.float32)


def test_thread_count_changes_no_bit(simd):
    X, mixture, _ = problem((20_000, 9, 6), np.float32)
    vectors = []
    for count in 1, 2, 5:
        with thread_limit(count):
            vectors.append(fisher_vector(X, *mixture).tobytes())
    assert len(set(vectors)) == 1


def test_no_descriptors_give_the_zero_vector(simd):
    X, mixture, _ = problem((0, 3, 4), np.float32)
    assert_array_equal(fisher_vector(X, *mixture, include_weights=True), np.zeros(27))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_samples_that_are_not_finite_are_refused(simd, value):
    X, mixture, _ = problem((20, 3, 4), np.float32)
    X[7, 2] = value
    with pytest.raises(ValueError, match="NaN, infinity"):
        fisher_vector(X, *mixture)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones((5, 3))}, "X has 3 columns"),
        ({"X": np.ones(4)}, "X must have 2 dimensions"),
        ({"weights": np.ones(2)}, r"weights must have shape \(3,\)"),
        ({"weights": [1, 0, 0]}, "weights must be positive"),
        ({"variances": np.ones((3, 5))}, r"variances must have shape \(3, 4\)"),
        ({"variances": np.full((3, 4), np.nan)}, "variances must be positive"),
        ({"means": np.ones((0, 4))}, "means must not be empty"),
    ],
)
def test_bad_arguments_are_named(change, message):
    X, mixture, _ = problem((5, 3, 4), np.float64)
    with pytest.raises(ValueError, match=message):
        fisher_vector(**{"X": X, **mixture._asdict(), **change})
