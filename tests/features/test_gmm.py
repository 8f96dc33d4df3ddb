import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from dpm._support.threads import thread_limit
from dpm.features import DiagonalGMM

MEANS = np.array([[-6.0, 0, 2], [0, 5, -3], [7, -1, 0]])
DEVIATIONS = np.array([[1.0, 0.5, 2], [0.7, 1.5, 1], [2, 1, 0.4]])
WEIGHTS = np.array([0.5, 0.3, 0.2])


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    source = rng.choice(3, 6001, p=WEIGHTS)
    return rng.normal(MEANS[source], DEVIATIONS[source])


@parametrize_with_checks([DiagonalGMM(2, max_iter=5)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 0), (np.float32, 0), (np.float32, 1e4)])
def test_recovers_the_mixture(simd, X, dtype, offset):
    gmm = DiagonalGMM(3, random_state=0).fit((X + offset).astype(dtype))
    order = np.argsort(gmm.means_[:, 0])
    assert gmm.converged_
    assert gmm.means_.dtype == dtype
    assert_allclose(gmm.weights_[order], WEIGHTS, atol=0.02)
    assert_allclose(gmm.means_[order] - offset, MEANS, atol=0.15)
    assert_allclose(np.sqrt(gmm.covariances_[order]), DEVIATIONS, rtol=0.07)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_takes_the_same_steps_as_scikit_learn(simd, threads, X):
    start = DiagonalGMM(5, max_iter=0, random_state=0).fit(X)
    ours = DiagonalGMM(5, max_iter=4, tol=0, random_state=0).fit(X)
    theirs = GaussianMixture(
        5,
        covariance_type="diag",
        max_iter=4,
        tol=0,
        reg_covar=0,
        init_params="random",
        weights_init=start.weights_,
        means_init=start.means_,
        precisions_init=1 / start.covariances_,
    ).fit(X)
    assert ours.n_iter_ == 4
    for name in "weights_", "means_", "covariances_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-8)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


def test_the_seed_alone_decides(X):
    means = []
    for count, seed in (1, 0), (4, 0), (1, 1):
        with thread_limit(count):
            means.append(DiagonalGMM(8, max_iter=3, random_state=seed).fit(X).means_)
    assert_array_equal(means[0], means[1])
    assert not np.allclose(means[0], means[2])


def test_duplicates_and_constant_columns_stay_finite():
    X = np.tile(np.float32([[0, 1], [0, 2]]), (20, 1))
    gmm = DiagonalGMM(5, random_state=0).fit(X)
    assert np.isfinite(gmm.score_samples(X)).all()
    assert gmm.weights_.min() > 0


def test_too_few_samples_are_refused():
    with pytest.raises(ValueError, match="n_samples=3 is too few for n_components=4"):
        DiagonalGMM(4).fit(np.eye(3))
