"""The support vector machines under several baselines: one for each class."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.svm import OneClassSVM

from dpm._support.checks import check_positive, check_share
from dpm.baselines._base import Array
from dpm.kernels import rbf_kernel
from dpm.svm import Solution, choose_gamma, solve, training_kernel


@dataclass(frozen=True)
class KernelMachines:
    """K functions f_k(x) = Σ_i coef[k, i] exp(−γ ‖x − x_i‖²) + intercept[k]."""

    support_vectors: Array
    coef: Array
    intercept: Array
    gamma: float

    def __call__(self, X: Array) -> Array:
        support_vectors = self.support_vectors.astype(X.dtype, copy=False)
        return rbf_kernel(X, support_vectors, self.gamma) @ self.coef.T + self.intercept


def resolve_gamma(gamma: float | str, factor: float, X: Array) -> float:
    check_positive("gamma_factor", factor)
    if isinstance(gamma, str):
        if gamma != "median":
            raise ValueError(f'gamma must be a positive number or "median", got {gamma!r}.')
        return factor * choose_gamma(X, "median")
    check_positive("gamma", gamma)
    return factor * gamma


def solve_one_vs_rest(X: Array, y: Array, C: float, gamma: float | None) -> Solution:
    """Solve each class against the rest, with a linear kernel if `gamma` is None."""
    check_positive("C", C)
    gram, _ = training_kernel(X, "linear" if gamma is None else "rbf", gamma or 1.0)
    signs = np.where(y == np.arange(y.max() + 1)[:, None], 1, -1).astype(np.int8)
    solution = solve(gram, signs[:, None], C)
    return Solution(*(np.asarray(part[:, 0], dtype=np.float64) for part in solution))


def machines_of(X: Array, solution: Solution, gamma: float) -> KernelMachines:
    used = solution.coef.any(axis=0)
    return KernelMachines(X[used], solution.coef[:, used], solution.intercept, gamma)


def solve_one_class(X: Array, y: Array, nu: float, gamma: float) -> Solution:
    """Fit a one-class SVM to each class; decision values are given for its own rows only."""
    check_share("nu", nu)
    n_classes = y.max() + 1
    coef, decision = np.zeros((2, n_classes, len(X)))
    intercept = np.zeros(n_classes)
    for k in range(n_classes):
        rows = np.flatnonzero(y == k)
        gram = rbf_kernel(X[rows], gamma=gamma).astype(np.float64)
        svm = OneClassSVM(kernel="precomputed", nu=nu).fit(gram)
        coef[k, rows[svm.support_]], intercept[k] = svm.dual_coef_[0], svm.intercept_[0]
        decision[k, rows] = gram @ coef[k, rows] + intercept[k]
    return Solution(coef, intercept, decision)
