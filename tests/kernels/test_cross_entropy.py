import numpy as np
import pytest
from scipy.special import expit, log_expit

from dpm.kernels._svm import cross_entropy


@pytest.mark.parametrize("size", [0, 1, 7, 512, 5003])
@pytest.mark.parametrize(("slope", "offset"), [(0, 0), (1.5, -2), (-900, 3)])
def test_loss_and_derivatives_match_the_formulas(simd, size, slope, offset):
    rng = np.random.default_rng(size)
    values, targets = rng.normal(size=2 * size)[::2], rng.random(size)
    logits = slope * values + offset
    errors, curvatures = expit(logits) - targets, expit(logits) * expit(-logits)
    expected = [
        -targets @ log_expit(logits) - (1 - targets) @ log_expit(-logits),
        *(errors @ values**power for power in (1, 0)),
        *(curvatures @ values**power for power in (2, 1, 0)),
    ]
    got = cross_entropy(values, targets, slope, offset)
    np.testing.assert_allclose(got, expected, rtol=1e-10, atol=1e-10)


def test_values_and_targets_must_pair_up():
    with pytest.raises(ValueError, match="targets"):
        cross_entropy(np.zeros(3), np.zeros(4), 1, 0)
