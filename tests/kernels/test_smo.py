import _thread
import signal
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from dpm.kernels._svm import row_sums, solve_duals

TOLERANCE = 1e-3


def problem(n, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    y = np.where(X[:, 0] * X[:, 1] + noise * rng.normal(size=n) > 0.2, 1.0, -1.0)
    return np.exp(-0.3 * cdist(X, X, "sqeuclidean")).astype(np.float32), y


def solve(kernel, signs, C, tolerance=TOLERANCE, max_steps=10**7):
    signs = np.atleast_2d(signs)
    lower, upper = C * np.minimum(signs, 0), C * np.maximum(signs, 0)
    return solve_duals(kernel, signs, lower, upper, tolerance, max_steps)


def assert_optimal(kernel, signs, C, coef, residuals):
    """The optimality conditions, in plain float64."""
    lower, upper = C * np.minimum(signs, 0), C * np.maximum(signs, 0)
    expected = signs - kernel.astype(np.float64) @ coef
    np.testing.assert_allclose(residuals, expected, atol=1e-8)
    assert ((lower <= coef) & (coef <= upper)).all()
    assert abs(coef.sum()) < 1e-8
    highest = expected[coef < upper].max(initial=-np.inf)
    assert highest - expected[coef > lower].min(initial=np.inf) <= TOLERANCE + 1e-8


@pytest.mark.parametrize("n", [7, 33, 701, 2300])
@pytest.mark.parametrize("C", [0.1, 10])
def test_solution_is_libsvms(simd, n, C):
    kernel, y = problem(n)
    y[:2] = 1, -1
    (coef,), (residuals,), converged = solve(kernel, y, C)
    assert converged
    assert_optimal(kernel, y, C, coef, residuals)

    libsvm = SVC(C=C, kernel="precomputed", tol=1e-6).fit(kernel, y)
    expected = libsvm.decision_function(kernel) - libsvm.intercept_
    np.testing.assert_allclose(y - residuals, expected, atol=1e-2)


def test_warm_started_problems_reach_their_own_optima(simd):
    kernel, y = problem(403)
    rows = np.arange(len(y))
    signs = np.array([y, y * (rows % 5 > 0), y * (rows < 50), -y, y * (y > 0), 0 * y])
    coef, residuals, converged = solve(kernel, signs, 3)
    assert converged
    for parts in zip(signs, coef, residuals, strict=True):
        assert_optimal(kernel, parts[0], 3, *parts[1:])


def test_more_free_coefficients_than_a_working_set_holds():
    n = 4500
    kernel = np.eye(n, dtype=np.float32)
    y = np.where(np.arange(n) % 3 == 0, 1.0, -1.0)
    (coef,), _, converged = solve(kernel, y, 10)
    assert converged
    np.testing.assert_allclose(coef, y - y.mean(), atol=TOLERANCE)


def test_strided_input_gives_the_same_solution():
    kernel, y = problem(120)
    strided, packed = kernel[::2, ::2], kernel[::2, ::2].copy()
    np.testing.assert_array_equal(solve(strided, y[::2], 1)[0], solve(packed, y[::2].copy(), 1)[0])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    n=st.integers(1, 90),
    rank=st.integers(1, 6),
    C=st.floats(1e-3, 100),
    seed=st.integers(0, 2**16),
)
def test_any_problem_ends_at_its_optimum(n, rank, C, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, size=(n, rank)).astype(np.float32)  # Duplicates and zero rows abound.
    signs = rng.integers(-1, 2, size=(3, n)).astype(float)
    costs = C * rng.integers(0, 3, size=n)
    coef, residuals, converged = solve(X @ X.T, signs, costs)
    assert converged
    for parts in zip(signs, coef, residuals, strict=True):
        assert_optimal(X @ X.T, parts[0], costs, *parts[1:])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -1, 3e38])
def test_a_matrix_that_is_no_kernel_ends_within_bounds(simd, value):
    kernel, y = problem(37)
    kernel[::3, ::2] = value
    coef, _, _ = solve(kernel, [y, -y], 1, max_steps=5000)
    assert (np.abs(coef) <= 1).all()


def test_the_step_limit_is_reported():
    assert not solve(*problem(200), 10, max_steps=5)[2]


def test_ctrl_c_stops_a_solve_that_would_take_hours(request):
    # A job started in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 5)).astype(np.float32)
    timer = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        solve(X @ X.T, rng.choice([-1.0, 1.0], 600), 1e12, max_steps=10**12)
    timer.join()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": np.eye(4)}, "kernel must have shape"),
        ({"kernel": np.ones((3, 4))}, "kernel must have shape"),
        ({"lower": np.zeros((2, 3))}, "lower must have shape"),
        ({"upper": np.zeros((1, 2))}, "upper must have shape"),
        ({"targets": np.zeros(3)}, "2 dimensions"),
        ({"targets": np.zeros((0, 3))}, "empty"),
        ({"lower": np.ones((1, 3))}, "lower <= 0"),
        ({"upper": np.full((1, 3), np.inf)}, "finite"),
        ({"tolerance": 0}, "positive"),
    ],
)
def test_malformed_problems_are_refused(change, message):
    ones = np.ones((1, 3))
    valid = {"kernel": np.eye(3), "targets": ones, "lower": -ones, "upper": ones, "tolerance": 1}
    with pytest.raises(ValueError, match=message):
        solve_duals(**valid | change, max_steps=10)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 0, 5), (2, 17, 1031), (6, 8, 7)])
def test_row_sums_equal_a_float64_product(simd, shape):
    count, rows, columns = shape
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(rows, count)).T
    matrix = rng.normal(size=(rows, 2 * columns)).astype(np.float32)[:, ::2]
    np.testing.assert_allclose(row_sums(weights, matrix), weights @ matrix, atol=1e-12)


def test_row_sums_check_their_shapes():
    with pytest.raises(ValueError, match="one column for each row"):
        row_sums(np.ones((2, 3)), np.ones((4, 5)))
