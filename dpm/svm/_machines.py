"""The fitted state of several SVMs that were trained on one matrix."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dpm._support.checks import check_positive
from dpm._support.kinds import INPUT_FIELDS
from dpm._support.rows import blocks, take_rows
from dpm._support.state import expect, expect_array
from dpm.kernels import linear_kernel, rbf_kernel
from dpm.svm._overflow import require_finite
from dpm.svm._range import needs_float64

MACHINE_FIELDS = (
    *INPUT_FIELDS,
    "gamma_",
    "intercept_",
    "coef_",
    "support_",
    "dual_coef_",
    "support_vectors_",
)


class MachinesMixin:
    """Keeps, evaluates and vets the machines of an estimator that has a `kernel` parameter."""

    kernel: str
    n_features_in_: int

    def _keep_machines(
        self, X: np.ndarray, gamma: float | None, coef: np.ndarray, intercept: np.ndarray
    ) -> None:
        """`coef` holds each machine's signed dual coefficients over the rows of `X`."""
        for of_earlier_fit in "coef_", "support_", "dual_coef_", "support_vectors_":
            vars(self).pop(of_earlier_fit, None)
        self.gamma_, self.intercept_ = gamma, intercept
        if self.kernel == "linear":
            self.coef_ = np.zeros((len(coef), X.shape[1]), dtype=X.dtype)
            for rows in blocks(X):
                self.coef_ += coef[:, rows].astype(X.dtype) @ X[rows]
            return
        # Machines whose samples have no weight are constants; one vector keeps the shapes valid.
        self.support_ = np.flatnonzero(coef.any(axis=0)) if coef.any() else np.array([0])
        self.dual_coef_ = np.ascontiguousarray(coef[:, self.support_])
        if self.kernel == "rbf":
            self._keep_support_vectors(X)

    def _keep_support_vectors(self, X: np.ndarray) -> None:
        self.support_vectors_ = take_rows(X, self.support_)
        if self.gamma_ is not None and needs_float64(self.gamma_):
            self.support_vectors_ = self.support_vectors_.astype(np.float64)

    def _evaluate_machines(self, X: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of rows, each with the decision values of all machines.

        A support vector is evaluated once, however many machines share it.
        """
        width = 0 if self.kernel == "linear" else len(self.support_)
        for rows in blocks(X, width + len(self.intercept_)):
            values = self._sum_kernels(X[rows]) + self.intercept_
            require_finite(values)
            yield rows, values

    def _sum_kernels(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return linear_kernel(X, self.coef_)
        if self.kernel == "rbf":
            vectors = self.support_vectors_
            kernel = rbf_kernel(X.astype(vectors.dtype, copy=False), vectors, self.gamma_)
        else:
            kernel = X[:, self.support_]
        return self._weigh(kernel)

    def _weigh(self, kernel: np.ndarray) -> np.ndarray:
        """Each machine's weighted sum of the kernel values against the support vectors."""
        return kernel @ self.dual_coef_.astype(kernel.dtype, copy=False).T

    def _check_machines(self, n_machines: int) -> None:
        expect(isinstance(self.n_features_in_, int), "a number of features")
        expect_array(self.intercept_, "f", (n_machines,))
        if self.kernel == "linear":
            expect_array(self.coef_, "f", (n_machines, self.n_features_in_))
            return
        support = expect_array(self.support_, "iu", (None,))
        expect(len(support) and support.min() >= 0, "support_ to name training samples")
        expect_array(self.dual_coef_, "f", (n_machines, len(support)))
        if self.kernel == "rbf":
            check_positive("gamma_", self.gamma_)
            expect_array(self.support_vectors_, "f", (len(support), self.n_features_in_))
        else:
            expect(support.max() < self.n_features_in_, "support_ to name columns of the kernel")
