"""SVM scores calibrated by extreme value theory: P_I-SVM and W-SVM.

Both follow the authors' program, libsvm-openset, where it departs from their papers: tails are
fitted to in-sample decision values, and their lengths come from the support vector counts.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dpm.baselines._base import Array, Baseline
from dpm.baselines._machines import machines_of, resolve_gamma, solve_one_class, solve_one_vs_rest
from dpm.baselines._weibull import Weibull, fit_tail, join
from dpm.svm import Solution

_TAIL_PER_SUPPORT_VECTOR = 1.5
_SHORT_TAIL = 3


class InclusionSVM(Baseline):
    """P_I-SVM (Jain, Scheirer and Boult 2014): each class's probability of inclusion.

    A Weibull is fitted to the lowest decision values of each class's own samples.

    Parameters
    ----------
    C : float, default=1
    gamma : float or "median", default="median"
        Of the RBF kernel. ``"median"`` is 1 / the median squared distance.
    gamma_factor : float, default=1
        Multiplies ``gamma``, to narrow the kernel whatever the scale of the data.
    threshold : float, default=0.1
        The probability that a class must exceed.
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`.
    """

    _scores_are_probabilities = True

    def __init__(
        self,
        C: float = 1.0,
        *,
        gamma: float | str = "median",
        gamma_factor: float = 1.0,
        threshold: float = 0.1,
        false_reject_rate: float | None = None,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.gamma_factor = gamma_factor
        self.threshold = threshold
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        self.gamma_ = resolve_gamma(self.gamma, self.gamma_factor, X)
        solution = solve_one_vs_rest(X, y, self.C, self.gamma_)
        self.machines_ = machines_of(X, solution, self.gamma_)
        self.positive_tails_ = _lowest_positives(solution, y, _SHORT_TAIL)

    def _class_scores(self, X: Array) -> Array:
        return self.positive_tails_.survival(-self.machines_(X))

    def _published_threshold(self) -> float:
        return self.threshold


class WeibullSVM(Baseline):
    """W-SVM (Scheirer, Jain and Boult 2014), the rival in the paper of Papp and Szűcs.

    A class's score is P_I-SVM's probability times that of not being one of the highest negatives.
    It is 0 where a calibrated one-class SVM, the gate, puts the sample outside the class.

    Parameters
    ----------
    C : float, default=1
    gamma : float or "median", default="median"
        Of the RBF kernel. ``"median"`` is 1 / the median squared distance.
    gamma_factor : float, default=1
        Multiplies ``gamma``, to narrow the kernel whatever the scale of the data.
    gate_gamma : float, optional
        By default the gate has the kernel of the binary SVMs.
    nu : float, default=0.5
        Of the gate.
    delta_tau : float, default=0.001
        The probability that the gate must exceed.
    delta_r : float, default=0.1
        The score that a class must exceed.
    false_reject_rate, cv, unknown_label, random_state
        As for `TopScoreThreshold`.
    """

    _scores_are_probabilities = True

    def __init__(
        self,
        C: float = 1.0,
        *,
        gamma: float | str = "median",
        gamma_factor: float = 1.0,
        gate_gamma: float | None = None,
        nu: float = 0.5,
        delta_tau: float = 0.001,
        delta_r: float = 0.1,
        false_reject_rate: float | None = None,
        cv: Any = 5,
        unknown_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.gamma_factor = gamma_factor
        self.gate_gamma = gate_gamma
        self.nu = nu
        self.delta_tau = delta_tau
        self.delta_r = delta_r
        self.false_reject_rate = false_reject_rate
        self.cv = cv
        self.unknown_label = unknown_label
        self.random_state = random_state

    def _fit(self, X: Array, y: Array) -> None:
        self.gamma_ = resolve_gamma(self.gamma, self.gamma_factor, X)
        binary = solve_one_vs_rest(X, y, self.C, self.gamma_)
        self.machines_ = machines_of(X, binary, self.gamma_)
        self.positive_tails_ = _lowest_positives(binary, y, _SHORT_TAIL)
        self.negative_tails_ = _highest_negatives(binary, y)

        gamma = self.gamma_ if self.gate_gamma is None else resolve_gamma(self.gate_gamma, 1, X)
        one_class = solve_one_class(X, y, self.nu, gamma)
        self.gates_ = machines_of(X, one_class, gamma)
        self.gate_tails_ = _lowest_positives(one_class, y, too_short=0)

    def _class_scores(self, X: Array) -> Array:
        f = self.machines_(X)
        passes = self.gate_tails_.survival(-self.gates_(X)) > self.delta_tau
        return passes * self.positive_tails_.survival(-f) * self.negative_tails_.cdf(f)

    def _published_threshold(self) -> float:
        return self.delta_r


def _lowest_positives(solution: Solution, y: Array, too_short: int) -> Weibull:
    fits = []
    for k, (coef, decision) in enumerate(zip(solution.coef, solution.decision, strict=True)):
        positives, n_support = decision[y == k], int(np.sum(coef > 0))
        size = int(_TAIL_PER_SUPPORT_VECTOR * n_support)
        fits.append(fit_tail(-positives, size if too_short < size < len(positives) else n_support))
    return join(fits)


def _highest_negatives(solution: Solution, y: Array) -> Weibull:
    fits = []
    n_others = len(solution.coef) - 1
    for k, (coef, decision) in enumerate(zip(solution.coef, solution.decision, strict=True)):
        negatives, n_support = decision[y != k], int(np.sum(coef < 0))
        size = int(_TAIL_PER_SUPPORT_VECTOR * n_support / n_others)
        if size >= len(negatives):
            size = n_support // n_others
        fits.append(fit_tail(negatives, size if size > _SHORT_TAIL else n_support))
    return join(fits)
