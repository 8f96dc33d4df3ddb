import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import pdist
from scipy.special import expit, log_expit
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from dpm import KernelSVC
from dpm._support.folds import make_folds
from dpm._support.threads import thread_limit
from dpm.kernels import rbf_kernel
from dpm.svm import _solve
from dpm.svm._gram import LazyGram, training_kernel
from dpm.svm._platt import fit_sigmoid


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(n_class=5, return_X_y=True)
    return X[:700] / 16, y[:700], X[700:] / 16


def expected_failures(estimator):
    checks = "check_estimators_nan_inf", "check_decision_proba_consistency"
    reason = "the check passes features where a kernel matrix belongs"
    return dict.fromkeys(checks, reason) if estimator.kernel == "precomputed" else {}


@parametrize_with_checks(
    [KernelSVC(kernel=kernel) for kernel in ("rbf", "linear", "precomputed")],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_decision_values_are_libsvms_in_and_out_of_fold(digits, kernel, n_classes):
    X, y, X_new = digits
    y = y % n_classes
    folds = make_folds(y, 3, random_state=0)
    model = KernelSVC(kernel=kernel, gamma=0.1, cv=folds).fit(X, y)

    libsvm = OneVsRestClassifier(SVC(C=10, kernel=kernel, gamma=0.1, tol=1e-5))
    expected = libsvm.fit(X, y).decision_function(X_new)
    np.testing.assert_allclose(model.decision_function(X_new), expected, atol=0.02)
    held_out = cross_val_predict(libsvm, X, y, cv=folds, method="decision_function")
    np.testing.assert_allclose(model.oof_decision_, held_out, atol=0.02)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.1, 1: 7}])
def test_class_weights_are_libsvms(digits, class_weight):
    X, y, X_new = digits
    ours, libsvm = (
        cls(C=0.1, gamma=0.1, class_weight=class_weight).fit(X, (y == 3).astype(int))
        for cls in (KernelSVC, SVC)
    )
    np.testing.assert_allclose(
        ours.decision_function(X_new), libsvm.decision_function(X_new), atol=0.01
    )


def test_a_precomputed_kernel_gives_the_same_machines(digits):
    X, y, X_new = digits
    direct = KernelSVC(gamma=0.1).fit(X, y).decision_function(X_new)
    model = KernelSVC(kernel="precomputed").fit(rbf_kernel(X, gamma=0.1), y)
    np.testing.assert_allclose(
        model.decision_function(rbf_kernel(X_new, X, 0.1)), direct, atol=0.01
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("spread", [1, 100])
def test_all_three_methods_name_the_same_winner(n_classes, kernel, spread):
    X, y = make_blobs([90, 30, 8, 3][:n_classes], cluster_std=spread, random_state=0)
    model = KernelSVC(0.01, kernel=kernel, random_state=0).fit(X, y)
    scales = np.logspace(-1, 6, 2000)[:, None]
    points = scales * np.random.default_rng(0).normal(size=(2000, 2))
    decision, probabilities = model.decision_function(points), model.predict_proba(points)
    winner = decision > 0 if n_classes == 2 else decision.argmax(axis=1)
    np.testing.assert_array_equal(model.predict(points), winner)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), winner)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_probabilities_follow_the_accuracy():
    X, y = make_blobs(4500, centers=[(0, 0), (2, 0), (0, 2)], random_state=0)
    model = KernelSVC(1, random_state=0).fit(X[:900], y[:900])
    confidence, right = model.predict_proba(X[900:]).max(axis=1), model.predict(X[900:]) == y[900:]
    for part in np.array_split(np.argsort(confidence), 3):
        assert confidence[part].mean() == pytest.approx(right[part].mean(), abs=0.08)


def test_the_sigmoid_minimises_platts_loss():
    rng = np.random.default_rng(0)
    values = rng.normal(size=300)
    positive = rng.random(300) < expit(2 * values - 1)
    n = positive.sum()
    targets = np.where(positive, (n + 1) / (n + 2), 1 / (300 - n + 2))

    def loss(weights):
        logits = weights[0] * values + weights[1]
        return -targets @ log_expit(logits) - (1 - targets) @ log_expit(-logits)

    np.testing.assert_allclose(fit_sigmoid(values, positive), minimize(loss, [0, 0]).x, atol=1e-4)
    assert fit_sigmoid(-values, positive)[0] > 0


def test_median_gamma_ignores_duplicates_and_the_origin(digits):
    X, y, _ = digits
    expected = 1 / np.median(pdist(X[:200], "sqeuclidean"))
    assert KernelSVC().fit(X[:200] + 1e9, y[:200]).gamma_ == pytest.approx(expected, rel=1e-4)
    mostly_one_row = np.vstack([np.zeros((50, 2)), [[3, 4]]])
    assert training_kernel(mostly_one_row, "rbf")[1] == pytest.approx(1 / 25)
    assert training_kernel(np.ones((5, 2)), "rbf")[1] == 1


def test_local_gamma_follows_the_near_pairs_up_to_a_limit():
    X = np.random.default_rng(0).normal(size=(300, 20))
    expected = 1 / np.quantile(pdist(X, "sqeuclidean"), 0.03)
    assert training_kernel(X, "rbf", "local")[1] == pytest.approx(expected, rel=1e-3)
    line = X[:, :1]
    assert training_kernel(line, "rbf", "local")[1] == 8 * training_kernel(line, "rbf")[1]


@pytest.mark.parametrize(
    "labels", [["cat", "dog", "eel"], [-1, 7, 30], [False, True], pd.Categorical(["x", "y"])]
)
def test_three_samples_a_class_in_a_data_frame(labels):
    X, index = make_blobs([3] * len(labels), cluster_std=0.1, random_state=0)
    frame, y = pd.DataFrame(X, columns=["a", "b"]), pd.Series(labels).iloc[index]
    model = KernelSVC().fit(frame, y)
    assert model.predict(frame).tolist() == y.tolist()
    assert model.feature_names_in_.tolist() == ["a", "b"]


def test_groups_keep_duplicates_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 20))[groups], groups % 2

    def accuracy(groups, cv=5):
        model = KernelSVC(cv=cv, random_state=0).fit(X, y, groups=groups)
        return np.mean((model.oof_decision_ > 0) == y)

    assert accuracy(None) > 0.95
    assert accuracy(groups) < 0.7
    assert accuracy(groups, GroupKFold(3)) < 0.7


def test_results_do_not_depend_on_threads(digits):
    X, y, _ = digits
    with thread_limit(1):
        alone = KernelSVC(random_state=0).fit(X, y)
    with thread_limit(3):
        together = KernelSVC(random_state=0).fit(X, y)
    np.testing.assert_array_equal(alone.dual_coef_, together.dual_coef_)
    np.testing.assert_array_equal(alone.oof_decision_, together.oof_decision_)


@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", "median"), ("rbf", 1.0), ("linear", 1.0)])
def test_past_the_memory_budget_the_answers_stay(digits, monkeypatch, kernel, gamma):
    X, y, X_new = digits
    within = KernelSVC(kernel=kernel, gamma=gamma, random_state=0).fit(X, y)
    monkeypatch.setenv("DPM_MEMORY_MB", "1")
    assert isinstance(training_kernel(X, kernel, gamma)[0], LazyGram)
    past = KernelSVC(kernel=kernel, gamma=gamma, random_state=0).fit(X, y)
    np.testing.assert_allclose(past.oof_decision_, within.oof_decision_, atol=0.02)
    np.testing.assert_allclose(
        past.decision_function(X_new), within.decision_function(X_new), atol=0.02
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_wide_mapped_vectors_are_never_copied_whole(tmp_path, monkeypatch, kernel):
    rng = np.random.default_rng(0)
    y = np.arange(750) % 3
    X = np.memmap(tmp_path / "vectors", np.float32, "w+", shape=(750, 8192))
    X[:] = (rng.standard_normal(X.shape, np.float32) + 0.1 * rng.normal(size=(3, 8192))[y]) / 90
    within = KernelSVC(kernel=kernel, random_state=0).fit(X, y)
    expected = within.decision_function(X)

    monkeypatch.setenv("DPM_MEMORY_MB", "2")
    tracemalloc.start()
    past = KernelSVC(kernel=kernel, random_state=0).fit(X, y)
    decision = past.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
    np.testing.assert_allclose(decision, expected, atol=0.01)
    np.testing.assert_allclose(past.oof_decision_, within.oof_decision_, atol=0.01)


def test_a_solver_that_gives_up_says_so(digits, monkeypatch):
    monkeypatch.setattr(_solve, "_MAX_STEPS", 3)
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        KernelSVC().fit(*digits[:2])


@pytest.mark.parametrize(
    ("parameters", "scale", "y", "message"),
    [
        ({}, 1, ["cat"] * 4, "1 class: 'cat'"),
        ({"C": 0}, 1, [0, 1] * 2, "C must be a positive number"),
        ({"gamma": "scale"}, 1, [0, 1] * 2, "gamma must be 'median' or"),
        ({"kernel": "poly"}, 1, [0, 1] * 2, "kernel must be one of"),
        ({"kernel": "precomputed"}, 1, [0, 1] * 2, "must be square"),
        ({"class_weight": {0: -1}}, 1, [0, 1] * 2, "negative"),
        ({}, 1e200, [0, 1] * 2, "too large"),
        ({"kernel": "linear"}, 1e30, [0, 1] * 2, "too large"),
    ],
)
def test_bad_input_names_its_cause(parameters, scale, y, message):
    with pytest.raises(ValueError, match=message):
        KernelSVC(**parameters).fit(scale * np.arange(8.0).reshape(4, 2), y)


def test_overflow_in_prediction_is_an_error_rather_than_nan():
    model = KernelSVC(kernel="linear").fit(np.float32([[0, 0], [0.1, -0.1]] * 3), [0, 1] * 3)
    with pytest.raises(ValueError, match="too large"):
        model.predict(np.float32([[3e38, -3e38]]))


@pytest.mark.parametrize(
    ("attribute", "damage"),
    [
        ("dual_coef_", lambda value: value[:, 1:]),
        ("support_vectors_", lambda value: value[:, 1:]),
        ("support_", lambda value: value - 10**6),
        ("intercept_", lambda value: value * np.nan),
        ("sigmoid_", lambda value: -value),
        ("gamma_", lambda value: -value),
        ("kernel", lambda value: "precomputed"),
    ],
)
def test_inconsistent_state_is_noticed(attribute, damage):
    model = KernelSVC().fit(*make_blobs(30, random_state=0))
    model._check_state()
    setattr(model, attribute, damage(getattr(model, attribute)))
    with pytest.raises(ValueError, match=r"expected|must be"):
        model._check_state()
