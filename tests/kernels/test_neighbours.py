import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from dpm._support.threads import thread_limit
from dpm.kernels import nearest_neighbours


def strided(rows, columns, seed):
    return np.random.default_rng(seed).normal(size=(columns, 2 * rows)).astype(np.float32).T[::2]


def all_squares(X, Y):
    squares = cdist(X, X if Y is None else Y, "sqeuclidean")
    if Y is None:
        np.fill_diagonal(squares, np.inf)
    return squares


def assert_nearest(X, Y, k):
    """Rounding may swap two rows that are almost equally near, so distances are compared."""
    indices, squares = nearest_neighbours(X, Y, k=k)
    exact, slack = all_squares(X, Y), 1e-5 * X.shape[1]
    assert_allclose(squares, np.sort(exact)[:, :k], atol=slack)
    assert_allclose(squares, np.take_along_axis(exact, indices, axis=1), atol=slack)
    assert np.diff(np.sort(indices)).all()


@pytest.mark.parametrize(("n", "m", "d", "k"), [(2, 1, 1, 1), (801, 389, 7, 8), (37, 35, 531, 35)])
def test_matches_the_oracle(simd, threads, n, m, d, k):
    X = strided(n, d, seed=0)
    assert_nearest(X, None, k)
    assert_nearest(X, strided(m, d, seed=1), k)


@given(st.integers(4, 80), st.integers(3, 80), st.integers(1, 300))
def test_any_shape(simd, n, m, d):
    assert_nearest(strided(n, d, seed=n), None, 3)
    assert_nearest(strided(n, d, seed=n), strided(m, d, seed=m), 3)


def test_of_equally_near_rows_the_earlier_comes_first(simd, threads):
    X = np.random.default_rng(0).integers(0, 4, (1200, 3))  # These distances are exact.
    for Y in None, X:
        expected = np.argsort(all_squares(X, Y), kind="stable")[:, :30]
        assert_array_equal(nearest_neighbours(X, Y, k=30)[0], expected)


def test_neither_threads_nor_batches_change_a_bit(simd):
    X, Y = strided(800, 300, seed=0), strided(45, 300, seed=1)
    with thread_limit(1):
        graph, whole = nearest_neighbours(X, k=5), nearest_neighbours(X, Y, k=5)
    with thread_limit(4):
        assert_array_equal(nearest_neighbours(X, k=5), graph)
    assert_array_equal(nearest_neighbours(X[517:518], Y, k=5), np.array(whole)[:, 517:518])


def test_single_precision_survives_far_from_the_origin(simd):
    assert_nearest(strided(50, 8, seed=0) + np.float32(10_000), None, 5)


def test_no_rows_have_no_neighbours():
    assert nearest_neighbours(np.ones((0, 3)), np.ones((4, 3)), k=2)[0].shape == (0, 2)


@pytest.mark.parametrize(
    ("X", "Y", "k", "message"),
    [
        (np.ones((2, 3)), np.ones((2, 4)), 1, "X has 3 columns but Y has 4"),
        (np.ones(3), None, 1, "X must have 2 dimensions"),
        (np.ones((2, 0)), None, 1, "no columns"),
        (np.ones((3, 2)), None, 3, "candidates, 2, got 3"),
        (np.ones((3, 2)), np.ones((3, 2)), 0, "k must be from 1"),
        (np.ones((1, 1)), [[0.0], [np.nan]], 1, "Y contains NaN"),
        ([[1e30], [-1e30]], None, 1, "too far apart"),
    ],
)
def test_bad_arguments_are_named(X, Y, k, message):
    with pytest.raises(ValueError, match=message):
        nearest_neighbours(X, Y, k=k)
