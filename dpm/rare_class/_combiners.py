"""Four ways to turn the members' outputs into one score.

Each combiner is fitted on out-of-fold outputs (samples × members), with each sample's `parts`
entry and weight. Its score is positive where the paper's rule would say "rare".
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, softmax

from dpm._support.kinds import saved_as
from dpm._support.state import expect_array
from dpm.rare_class._members import EVERY_MEMBER
from dpm.svm import fit_sigmoid, solve_group, training_kernel

_TOP_C = 1.0
_GATER_DECAY = 1.0
_GATER_STEPS = 100


@saved_as("majority-vote")
@dataclass
class MajorityVote:
    """The share of members that say "rare", less one half."""

    def score(self, outputs: np.ndarray) -> np.ndarray:
        return np.mean(outputs > 0, axis=1) - 0.5

    def _check_members(self, n_members: int) -> None:
        """A vote suits any number of members."""

    def _check_state(self) -> None:
        """A vote has no state."""


@saved_as("sum-rule")
@dataclass
class SumRule:
    """The log-odds of the members' mean probability, each from a sigmoid of its own."""

    sigmoids: np.ndarray  # (members, 2): slope and offset

    @classmethod
    def fit(cls, outputs: np.ndarray, parts: np.ndarray) -> SumRule:
        positive = parts == EVERY_MEMBER
        subsets = (np.flatnonzero(positive | (parts == k)) for k in range(outputs.shape[1]))
        sigmoids = [fit_sigmoid(outputs[rows, k], positive[rows]) for k, rows in enumerate(subsets)]
        return cls(np.array(sigmoids))

    def score(self, outputs: np.ndarray) -> np.ndarray:
        logits = np.clip(outputs * self.sigmoids[:, 0] + self.sigmoids[:, 1], -300, 300)
        odds = np.exp(logits)
        against = 1 / (1 + odds)
        return np.log((odds * against).sum(axis=1) / against.sum(axis=1))

    def _check_members(self, n_members: int) -> None:
        expect_array(self.sigmoids, "f", (n_members, 2))

    def _check_state(self) -> None:
        expect_array(self.sigmoids, "f", (None, 2))


@saved_as("top-svm")
@dataclass
class TopSVM:
    """A linear SVM on the members' outputs."""

    weights: np.ndarray
    intercept: float

    @classmethod
    def fit(
        cls, outputs: np.ndarray, positive: np.ndarray, counts: np.ndarray, *, balanced: bool
    ) -> TopSVM:
        """Where the classes overlap, an SVM that is not `balanced` may end with zero weights.

        That is the paper's rule, which then says "never rare"; but it leaves nothing to threshold.
        """
        # Members say much the same; without this, more of them would act as a larger C.
        costs = _TOP_C * counts / outputs.shape[1]
        if balanced:
            costs[~positive] *= counts[positive].sum() / counts[~positive].sum()
        gram, _ = training_kernel(outputs, "linear")
        coef, intercept, _ = solve_group(gram, np.where(positive, 1, -1)[None], costs)
        support = np.flatnonzero(coef[0])
        return cls(coef[0, support] @ outputs[support], float(intercept[0]))

    def score(self, outputs: np.ndarray) -> np.ndarray:
        return outputs @ self.weights + self.intercept

    def _check_members(self, n_members: int) -> None:
        expect_array(self.weights, "f", (n_members,))

    def _check_state(self) -> None:
        expect_array(self.weights, "f", (None,))
        expect_array(np.array(self.intercept), "f", ())


@saved_as("gater")
@dataclass
class Gater:
    """A network with one hidden layer that decides, sample by sample, which members to trust.

    With outputs f, the score is  slope · Σ_k g_k f_k + offset,  where g = softmax(tanh(f U + u) V).
    """

    hidden_weights: np.ndarray  # U
    hidden_offsets: np.ndarray  # u
    gate_weights: np.ndarray  # V
    sigmoid: np.ndarray  # slope and offset

    @classmethod
    def fit(
        cls,
        outputs: np.ndarray,
        positive: np.ndarray,
        counts: np.ndarray,
        n_hidden: int,
        rng: np.random.RandomState,
    ) -> Gater:
        """Minimise the cross-entropy with weight decay, starting from equal trust in all."""
        n_members = outputs.shape[1]
        start = [
            rng.normal(scale=n_members**-0.5, size=(n_members, n_hidden)),
            np.zeros(n_hidden),
            np.zeros((n_hidden, n_members)),
            fit_sigmoid(outputs.mean(axis=1), positive),
        ]
        ends = np.cumsum([array.size for array in start])[:-1]

        def unpack(vector: np.ndarray) -> Gater:
            pieces = zip(np.split(vector, ends), start, strict=True)
            return cls(*(piece.reshape(array.shape) for piece, array in pieces))

        result = minimize(
            lambda vector: unpack(vector)._loss(outputs, positive, counts),
            np.concatenate([array.ravel() for array in start]),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": _GATER_STEPS, "ftol": 1e-5},
        )
        return unpack(result.x)

    def score(self, outputs: np.ndarray) -> np.ndarray:
        return self.sigmoid[0] * self._forward(outputs)[2] + self.sigmoid[1]

    def _forward(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        hidden = np.tanh(outputs @ self.hidden_weights + self.hidden_offsets)
        gates = softmax(hidden @ self.gate_weights, axis=1)
        return hidden, gates, np.einsum("nk,nk->n", gates, outputs)

    def _loss(
        self, outputs: np.ndarray, positive: np.ndarray, counts: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The loss, and its gradient in the order of the fields."""
        hidden, gates, mixture = self._forward(outputs)
        logits = self.sigmoid[0] * mixture + self.sigmoid[1]
        # Slightly soft targets keep the slope finite where the classes are separable.
        targets = np.where(positive, 1 - 1e-3, 1e-3 * positive.mean())
        decay = np.sum(self.hidden_weights**2) + np.sum(self.gate_weights**2)
        loss = counts @ ((1 - targets) * logits - log_expit(logits)) + _GATER_DECAY * decay / 2

        at_logits = counts * (expit(logits) - targets)
        at_gates = (self.sigmoid[0] * at_logits)[:, None] * gates * (outputs - mixture[:, None])
        at_hidden = at_gates @ self.gate_weights.T * (1 - hidden**2)
        gradient = [
            outputs.T @ at_hidden + _GATER_DECAY * self.hidden_weights,
            at_hidden.sum(axis=0),
            hidden.T @ at_gates + _GATER_DECAY * self.gate_weights,
            np.array([at_logits @ mixture, at_logits.sum()]),
        ]
        return loss, np.concatenate([array.ravel() for array in gradient])

    def _check_members(self, n_members: int) -> None:
        expect_array(self.hidden_weights, "f", (n_members, None))

    def _check_state(self) -> None:
        n_members, n_hidden = expect_array(self.hidden_weights, "f", (None, None)).shape
        expect_array(self.hidden_offsets, "f", (n_hidden,))
        expect_array(self.gate_weights, "f", (n_hidden, n_members))
        expect_array(self.sigmoid, "f", (2,))


Combiner = MajorityVote | SumRule | TopSVM | Gater
