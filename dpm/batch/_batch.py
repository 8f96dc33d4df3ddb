"""A batch, scored together and ready to be decided."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpm.batch._drift import drift_lift
from dpm.batch._grouping import propose_groups
from dpm.batch._held_out import HeldOut
from dpm.batch._herd_score import herd_scores
from dpm.batch._pool import Pool, Samples
from dpm.batch._share import Share, share_limits, unseen_strangers
from dpm.batch._strangeness import Strangeness

_HANDFUL = 10  # So few samples say nothing about each other.
_LOW_SCORES = 0.15  # The share of known samples that lie where thresholds do.
_ERROR_OF_DRIFT = 0.25  # Of the lift, which widens the interval of the share.


@dataclass(frozen=True)
class ScoredBatch:
    """The `scores` of a batch, and those of `held_out` known samples that were treated alike."""

    pool: Pool
    truth: np.ndarray
    """The classes of the pool's training samples."""
    scores: np.ndarray
    held_out: HeldOut
    trust: float
    """From 0 to 1: how much the samples had to say about each other."""
    drift: float
    """By how many standard deviations the `scores` were lifted, as the whole batch has drifted."""

    @classmethod
    def of(cls, training: Samples, truth: np.ndarray, batch: Samples, floor: float) -> ScoredBatch:
        """The `training` scores and guesses are out-of-fold. A score below `floor` is a veto."""
        pool = Pool.of(training, truth, batch)
        truth, groups = truth[pool.training_rows], training.groups[pool.training_rows]
        scores, trust = pool.scores, 1 - _HANDFUL / max(pool.n_nodes - pool.n_training, _HANDFUL)
        trained, new = slice(pool.n_training), slice(pool.n_training, pool.n_nodes)
        drift = 0.0
        if trust:
            together = herd_scores(pool, truth, groups, floor)
            drift = drift_lift(pool, together)
            lifted = (np.arange(len(scores)) >= pool.n_training) & (scores >= floor)
            together[lifted] += drift * together[trained].std()
            scores = scores + trust * (together - scores)
        correct = pool.guesses[trained] == truth
        held_out = HeldOut.like_batch(
            scores[trained], truth, correct, scores[new], pool.guesses[new]
        )
        return cls(pool, truth, scores[pool.places], held_out, trust, drift)

    @cached_property
    def share(self) -> Share:
        """How many of the batch are strangers."""
        is_new, size = self._new_samples
        if not size:
            return Share(0.0, 0.0, 0.0)
        doubt = _ERROR_OF_DRIFT * self.drift * self.held_out.scores.std()
        low = share_limits(self.held_out, self.scores[is_new] + doubt, size)[0]
        high = share_limits(self.held_out, self.scores[is_new] - doubt, size)[1]
        scores = np.sort(self.scores[is_new])  # So that order changes no digit.
        chances = self._strangeness.of(scores)
        estimate = max(chances.mean(), low)
        unseen = unseen_strangers(self.held_out, scores, chances)
        among_new = estimate, low, min(max(high, estimate) + unseen, 1.0)
        return Share._make(float(share * is_new.mean()) for share in among_new)

    def p_values_per_class(self, deficits: np.ndarray, own_deficits: np.ndarray) -> np.ndarray:
        """The largest p-value that any class gives, from its own training samples alone.

        A deficit is how much lower a sample scores as a member of a class than as one of its best
        guess. There are n x K of the batch, and one of each training sample, for its own class.
        """
        as_members = self.held_out.scores - own_deficits[self.pool.training_rows]
        p_values = np.zeros(len(self.scores))
        for k in np.unique(self.truth):
            ascending = np.sort(as_members[self.truth == k])
            below = np.searchsorted(ascending, self.scores - deficits[:, k], side="right")
            p_values = np.maximum(p_values, (below + 1) / (len(ascending) + 1))
        return p_values

    def smallest_p_value(self, per_class: bool) -> float:
        """That of a sample which scores lower than all known ones."""
        sizes = np.unique(self.truth, return_counts=True)[1]
        return 1 / (1 + (int(sizes.min()) if per_class else self.held_out.size))

    def best_threshold(self, usual: float) -> float:
        """The threshold for the most right answers. That for a sample alone is `usual`."""
        if not self.trust:
            return usual
        alone = self.pool.scores[: self.pool.n_training]
        rate = np.mean(alone < usual)
        usual += float(np.quantile(self.held_out.scores, rate) - np.quantile(alone, rate))
        # Accepting a sample gains nothing if its guess is wrong, as it often is at low scores.
        right = self.held_out.accuracy(self.held_out.scores <= self.held_out.quantile(_LOW_SCORES))
        return usual + self.trust * (self._strangeness.score_at(right / (1 + right)) - usual)

    def accepted_error(self, rejected: np.ndarray) -> float:
        """The estimated share of wrong labels among the samples that are not `rejected`."""
        if rejected.all():
            return 0.0
        is_new, size = self._new_samples
        accepted = self.scores[~rejected]
        strangers = 0.0
        if size:
            new = np.sort(self.scores[is_new & ~rejected])  # So that order changes no digit.
            strangers = self._strangeness.of(new).sum() / len(accepted)
        lowest = self.scores[rejected].max(initial=-np.inf)
        right = self.held_out.accuracy(self.held_out.scores > min(lowest, accepted.min()))
        return float(1 - (1 - strangers) * right)

    def groups(self, rejected: np.ndarray) -> np.ndarray:
        """The proposed class of each sample."""
        return propose_groups(self.pool, self.truth, rejected)

    @cached_property
    def _new_samples(self) -> tuple[np.ndarray, float]:
        """Those that the model was not trained on, and how many independent ones they are worth."""
        leaders = self.pool.leaders[self.pool.places]
        is_new = leaders >= self.pool.n_training
        bursts = np.bincount(leaders[is_new]).astype(float)
        return is_new, float(bursts.sum() ** 2 / max((bursts**2).sum(), 1))

    @cached_property
    def _strangeness(self) -> Strangeness:
        is_new, size = self._new_samples
        return Strangeness.fit(self.held_out, self.scores[is_new], size)
