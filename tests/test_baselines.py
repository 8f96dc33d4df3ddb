import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax
from scipy.stats import weibull_min
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

from dpm import baselines, metrics
from dpm.baselines._nno import metric_gradient
from dpm.baselines._weibull import fit_tail

ALL = [
    baselines.ExtremeValueMachine(cv=2),
    baselines.InclusionSVM(),
    baselines.MahalanobisPlusPlus(cv=2),
    baselines.NearestNeighborDistance(n_neighbors=3),
    baselines.NearestNonOutlier(16, n_steps=20, standardize=False),
    baselines.OneVsSetMachine(),
    baselines.OpenMax(),
    baselines.PerClassOneClassSVM(),
    baselines.TopScoreThreshold(),
    baselines.WeibullSVM(),
]
REJECTS = "predict may answer with the unknown label"


@parametrize_with_checks(
    ALL,
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_classifiers_train", "check_classifiers_classes"], REJECTS
    ),
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def digits():
    """Training rows of the digits 0 to 4, and test rows of all ten."""
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order] / 16, y[order]
    known = y[:600] < 5
    return X[:600][known], y[:600][known], X[600:], np.where(y[600:] < 5, y[600:], -1)


@pytest.mark.parametrize("method", ALL, ids=lambda method: type(method).__name__)
def test_ranks_unseen_digits_low_and_holds_a_rate(method, digits):
    X, y, X_test, truth = digits
    model = clone(method).set_params(false_reject_rate=0.1, cv=5, random_state=0).fit(X, y)
    decisions = model.explain(X_test)
    assert metrics.auroc(truth, decisions.score) > 0.7
    assert np.mean((decisions.best_guess == truth)[truth >= 0]) > 0.7
    assert metrics.false_reject_rate(truth, decisions.label) < 0.17
    np.testing.assert_array_equal(decisions.label == -1, model.p_values(X_test) <= 0.1)


def test_calibrate_gives_a_fitted_model_p_values(digits):
    X, y, X_test, truth = digits
    model = baselines.PerClassOneClassSVM().fit(X, y)
    with pytest.raises(ValueError, match="call calibrate"):
        model.set_threshold(false_reject_rate=0.2)
    model.calibrate(X_test, truth).set_threshold(false_reject_rate=0.2)
    assert metrics.false_reject_rate(truth, model.predict(X_test)) == pytest.approx(0.2, abs=0.005)
    assert model.set_threshold().threshold_ == 0


@pytest.fixture(scope="module")
def letter(shared_data):
    table = np.loadtxt(shared_data / "letter.csv", delimiter=",", skiprows=1, dtype=str)
    X, y = table[:, 1:].astype(float) / 15, table[:, 0]
    train = np.flatnonzero(y[:16000] <= "O")
    return X[train], y[train], X[16000:], np.where(y[16000:] <= "O", y[16000:], "unknown")


def test_weibull_svm_matches_the_authors_program(letter):
    X, y, X_test, truth = letter
    model = baselines.WeibullSVM(2, gamma=2).fit(X, y)
    predicted, known = model.predict(X_test), truth != "unknown"
    assert metrics.accuracy_o(truth, predicted) == pytest.approx(0.6510, abs=0.002)
    assert np.mean(predicted[known] == truth[known]) == pytest.approx(0.8766, abs=0.002)
    assert metrics.filter_recall(truth, predicted) == pytest.approx(0.3501, abs=0.002)
    strict = model.set_params(delta_tau=0.1).predict(X_test)
    assert metrics.accuracy_o(truth, strict) == pytest.approx(0.6817, abs=0.002)


def test_inclusion_svm_matches_the_authors_program(letter):
    X, y, X_test, truth = letter
    predicted = baselines.InclusionSVM(2, gamma=2).fit(X, y).predict(X_test)
    assert metrics.accuracy_o(truth, predicted) == pytest.approx(0.6100, abs=0.002)


def scipy_tail(values, size, shift=1):
    tail = np.sort(values)[-size:]
    shape, _, scale = weibull_min.fit(tail - tail[0] + shift, floc=0)
    return weibull_min(shape, loc=tail[0] - shift, scale=scale)


def test_tail_fit_matches_scipy():
    values, queries = np.random.default_rng(0).normal(size=200), np.linspace(-2, 4, 30)
    expected = scipy_tail(values, 25).cdf(queries)
    np.testing.assert_allclose(fit_tail(values, 25).cdf(queries), expected, atol=1e-4)


def test_tail_fit_survives_a_huge_shift_and_equal_values():
    values = np.random.default_rng(0).normal(size=50)
    fit = fit_tail(values, 20, shift=10_000)
    # At the maximum of the likelihood, the mean of (z / scale) ** shape is one.
    assert -np.log(fit.survival(np.sort(values)[-20:])).mean() == pytest.approx(1)
    assert fit.shape > 1e4
    assert fit_tail(np.ones(5), 5).cdf(np.array([0.999, 1.001])).tolist() == [0, 1]


@pytest.mark.parametrize("variant", ["code", "paper"])
def test_evm_follows_its_formula(variant):
    rng = np.random.default_rng(0)
    y = np.arange(18) % 3
    X, X_test = rng.normal(size=(18, 3)) + y[:, None], rng.normal(size=(9, 3)) + 1
    inclusion = []
    for margins, label, distances in zip(cdist(X, X) / 2, y, cdist(X, X_test), strict=True):
        if variant == "code":
            inclusion.append(scipy_tail(-margins[y != label], 8).cdf(-distances))
        else:
            fit = weibull_min.fit(np.sort(margins[y != label])[:8], floc=0)
            inclusion.append(weibull_min.sf(distances, *fit))
    expected = [np.sort(np.array(inclusion)[y == k], axis=0)[-2:].mean(axis=0) for k in range(3)]
    model = baselines.ExtremeValueMachine(8, cover_threshold=None, n_fused=2, variant=variant)
    np.testing.assert_allclose(model.fit(X, y).decision_function(X_test).T, expected, atol=1e-3)


def test_evm_keeps_few_samples_that_cover_the_rest(digits):
    X, y, _, _ = digits
    model = baselines.ExtremeValueMachine(n_fused=1, false_reject_rate=None).fit(X, y)
    assert len(model.extreme_vectors_) < 0.8 * len(X)
    assert model.decision_function(X)[np.arange(len(y)), y].min() >= 0.5


def test_openmax_follows_its_formula(digits):
    X, y, X_test, _ = digits
    model = baselines.OpenMax(LogisticRegression(), alpha=3).fit(X, y)
    train, test = (model.estimator_.decision_function(rows) for rows in (X, X_test))
    moved = np.zeros_like(test)
    for k in range(5):
        own = train[(y == k) & (train.argmax(axis=1) == k)]
        mean = own.mean(axis=0, keepdims=True)
        d_own, d = ((cdist(v, mean) / 200 + cdist(v, mean, "cosine"))[:, 0] for v in (own, test))
        rank = 1 + (test > test[:, [k]]).sum(axis=1)
        moved[:, k] = test[:, k] * fit_tail(d_own, 20, 1e4).cdf(d) * (rank <= 3) * (4 - rank) / 3
    expected = softmax(np.c_[test - moved, moved.sum(axis=1)], axis=1)
    np.testing.assert_allclose(model.decision_function(X_test), expected[:, :5], atol=1e-6)
    np.testing.assert_array_equal(model.predict(X_test) == -1, expected.argmax(axis=1) == 5)


@pytest.mark.parametrize("width", [6, 50])
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_mahalanobis_follows_its_formula_on_tall_and_wide_data(width, ridge):
    rng = np.random.default_rng(0)
    X, X_test, y = rng.normal(size=(30, width)), rng.normal(size=(7, width)), np.arange(30) % 3
    means = np.array([normalize(X)[y == k].mean(axis=0) for k in range(3)])
    covariance = np.cov((normalize(X) - means[y]).T, bias=True)
    added = ridge * np.trace(covariance) / np.linalg.matrix_rank(covariance)
    inverse = np.linalg.pinv(covariance + added * np.eye(width), 1e-10) * (added or 1)
    expected = -(cdist(normalize(X_test), means, "mahalanobis", VI=inverse) ** 2)
    model = baselines.MahalanobisPlusPlus(ridge).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X_test), expected, rtol=1e-6)


def test_neighbour_distance_and_one_class_scores(digits):
    X, y, X_test, _ = digits
    neighbours = baselines.NearestNeighborDistance(n_neighbors=4).fit(X, y)
    expected = np.sort(cdist(normalize(X_test), normalize(X)))[:, 3]
    np.testing.assert_allclose(-neighbours.score_samples(X_test), expected, atol=1e-8)

    scores = baselines.PerClassOneClassSVM(gamma=0.2).fit(X, y).decision_function(X_test)
    expected = OneClassSVM(gamma=0.2).fit(X[y == 2]).decision_function(X_test)
    np.testing.assert_allclose(scores[:, 2], expected / (0.5 * np.sum(y == 2)), atol=1e-3)


def test_nno_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    W, means, X, direction = (rng.normal(size=s) for s in [(2, 4), (3, 4), (9, 4), (2, 4)])
    y = np.arange(9) % 3

    def loss(W):
        logits = -cdist(X @ W.T, means @ W.T, "sqeuclidean")
        return -log_softmax(logits, axis=1)[np.arange(9), y].mean()

    slope = (loss(W + 1e-6 * direction) - loss(W - 1e-6 * direction)) / 2e-6
    assert np.sum(metric_gradient(W, means, X, y) * direction) == pytest.approx(slope, rel=1e-5)


def test_one_vs_set_rejects_beyond_the_far_plane():
    X = np.r_[np.linspace(-3, -1, 20), np.linspace(1, 3, 20)][:, None]
    y, queries = np.repeat(["low", "high"], 20), [[-9], [-2], [0], [2], [3.5]]
    plain = baselines.OneVsSetMachine().fit(X, y).predict(queries)
    assert plain.tolist() == ["unknown", "low", "unknown", "high", "unknown"]
    assert baselines.OneVsSetMachine(far_pressure=1).fit(X, y).predict(queries)[-1] == "high"


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (baselines.WeibullSVM(gamma="scale"), "gamma must be"),
        (baselines.InclusionSVM(C=0), "C must be a positive number, got 0"),
        (baselines.ExtremeValueMachine(variant="other"), "variant must be"),
        (
            baselines.TopScoreThreshold(false_reject_rate=5),
            "false_reject_rate must lie between 0 and 1.* got 5",
        ),
        (baselines.NearestNonOutlier(8, learning_rate=1e6), "diverged"),
    ],
)
def test_bad_settings_are_named(method, message, digits):
    with pytest.raises(ValueError, match=message):
        method.fit(*digits[:2])


def test_a_rate_that_too_few_samples_cannot_give_is_warned_of(digits):
    X, y, X_test, _ = digits
    with pytest.warns(UserWarning, match="at least 99 known samples.*there are 40.*1/41"):
        model = baselines.MahalanobisPlusPlus(false_reject_rate=0.01).fit(X[:40], y[:40])
    assert (model.set_threshold(false_reject_rate=0.1).predict(X_test) == -1).any()
