"""Which samples train, which test and which are unknown: section 6.1 of the paper."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d

from dpm._support.checks import check_share, check_whole

Rows = NDArray[np.intp]

PAPER_UNKNOWNS = {"Airplanes": ("airplanes",), "Faces": ("Faces", "Faces_easy")}
PAPER_SHARES = tuple(percent / 100 for percent in range(0, 55, 5))

_FEWEST_TO_TRAIN = 3


@dataclass(frozen=True, eq=False)
class Draw:
    """One choice of known classes. Samples are given by their positions in the data set.

    Attributes
    ----------
    type : str
        The unknown set's name and the number of known classes, such as ``"Faces10"``.
    index : int
        Counts the draws of this type from 0.
    train, known, unknown : ndarray of int
        The training samples, and the test samples of known and of unknown classes. The last two
        are equally long and in random order.
    seed : int
        The ``random_state`` for methods that have none.
    """

    type: str
    index: int
    train: Rows
    known: Rows
    unknown: Rows
    seed: int

    @property
    def test(self) -> Rows:
        """The known test samples, then the unknown ones."""
        return np.concatenate([self.known, self.unknown])


@dataclass(frozen=True, eq=False)
class Plan:
    """A protocol applied to the labels of one data set.

    Attributes
    ----------
    draws : list of Draw
    codebook : ndarray of int
        The samples on which features shared by all draws may be fitted. No draw tests on them.
    train : ndarray of int
        Every sample that a draw could train on.
    test_only : ndarray of int
        The other samples that a draw could test on.
    """

    draws: list[Draw]
    codebook: Rows
    train: Rows
    test_only: Rows


@dataclass(frozen=True)
class Protocol:
    """The settings of an open-set experiment; by default the paper's, on Caltech101.

    Every class is split once into training and test samples. A draw picks the known classes at
    random and tests on as many unknown samples as known ones, thinning the larger side.

    Parameters
    ----------
    unknowns : mapping of name to classes, or "all"
        Each entry is a set of classes that plays the unknown. With ``"all"``, the unknowns of a
        draw come from every class that is neither known nor reserved.
    n_known : sequence of int, default=(5, 10, 20)
        The numbers of known classes. Each makes a type with each unknown set.
    n_draws : int, default=20
        Draws of each type. A smaller number gives the first draws of a larger one.
    train_share : float, default=0.7
        The share of each class that trains.
    max_per_class : int or None, default=100
        The most samples that a known class brings, before it is split.
    n_reserved : int, default=0
        Classes that are never drawn, and that alone fit shared features. Photos need some with
        ``unknowns="all"``. With none, features are fitted on the training samples of all classes
        outside the unknown sets.
    shares : sequence of float, default=(0, 0.05, ..., 0.5)
        The shares of unknown samples in the test set at which to measure, in rising order.
    seed : int, default=0
    """

    unknowns: Mapping[str, Sequence[Any]] | str = field(default_factory=PAPER_UNKNOWNS.copy)
    _: KW_ONLY
    n_known: Sequence[int] = (5, 10, 20)
    n_draws: int = 20
    train_share: float = 0.7
    max_per_class: int | None = 100
    n_reserved: int = 0
    shares: Sequence[float] = PAPER_SHARES
    seed: int = 0

    def __post_init__(self) -> None:
        named = isinstance(self.unknowns, Mapping) and self.unknowns
        if not named and self.unknowns != "all":
            raise ValueError('unknowns must be "all" or map names to lists of classes.')
        if len(set(self.n_known)) != len(self.n_known) or not len(self.n_known):
            raise ValueError("n_known must list different numbers of classes.")
        for count in self.n_known:
            check_whole("n_known", count, 1)
        check_whole("n_draws", self.n_draws, 1)
        check_whole("n_reserved", self.n_reserved, 0)
        check_whole("seed", self.seed, 0)
        check_share("train_share", self.train_share)
        if self.max_per_class is not None:
            check_whole("max_per_class", self.max_per_class, _FEWEST_TO_TRAIN + 1)
        shares = list(self.shares)
        if not shares or shares != sorted(set(shares)) or shares[0] < 0 or shares[-1] > 0.5:
            raise ValueError("shares must rise, and lie between 0 and 0.5.")

    def plan(self, labels: ArrayLike) -> Plan:
        """Split the classes and make the draws for a data set with these labels."""
        classes, y = np.unique(column_or_1d(labels), return_inverse=True)
        unknown_sets = self._unknown_sets(classes.tolist())
        ever_unknown = {k for members in unknown_sets.values() for k in members}

        rng = np.random.default_rng(self.seed)
        shuffled = [rng.permutation(np.flatnonzero(y == k)) for k in range(len(classes))]
        train, test = zip(*map(self._split, classes.tolist(), shuffled), strict=True)
        ordinary = [k for k in range(len(classes)) if k not in ever_unknown]
        reserved = sorted(rng.permutation(ordinary)[: self.n_reserved].tolist())
        drawable = [k for k in range(len(classes)) if k not in reserved]

        # No draw tests on more known samples than this, so more unknown ones would go unused.
        most_needed = max(self.n_known) * max(map(len, test))
        pools = {
            name: rng.permutation(_join(shuffled, members))[:most_needed]
            for name, members in unknown_sets.items()
        }

        draws = []
        for n_known in self.n_known:
            for number, (name, members) in enumerate(unknown_sets.items()):
                candidates = [k for k in drawable if k not in members]
                self._check_enough(len(candidates) - (not members), n_known, len(classes))
                for index in range(self.n_draws):
                    rng = np.random.default_rng([self.seed, n_known, number, index])
                    known = sorted(rng.choice(candidates, n_known, replace=False).tolist())
                    rest = [k for k in drawable if k not in known]
                    pool = pools[name] if members else np.r_[_join(train, rest), _join(test, rest)]
                    sides = rng.permutation(_join(test, known)), rng.permutation(pool)
                    size, seed = min(map(len, sides)), int(rng.integers(2**31))
                    rows = _join(train, known), sides[0][:size], sides[1][:size]
                    draws.append(Draw(f"{name}{n_known}", index, *rows, seed))

        trainable = _join(train, drawable)
        testable = np.concatenate([_join(test, drawable), *pools.values()])
        codebook = _join(train, reserved or (ordinary if ever_unknown else []))
        return Plan(draws, codebook, trainable, np.setdiff1d(testable, trainable))

    def _unknown_sets(self, classes: list[Any]) -> dict[str, list[int]]:
        """The class numbers of each set; an empty list stands for all remaining classes."""
        if isinstance(self.unknowns, str):
            return {"Rest": []}
        sets = {}
        for name, members in self.unknowns.items():
            members = [members] if isinstance(members, str) else list(members)
            if not members:
                raise ValueError(f"The unknown set {name!r} is empty.")
            if missing := [member for member in members if member not in classes]:
                raise ValueError(f"The data has no class {missing[0]!r} to use as unknown.")
            sets[name] = sorted({classes.index(member) for member in members})
        return sets

    def _split(self, name: Any, rows: Rows) -> tuple[Rows, Rows]:
        rows = rows[: self.max_per_class]
        n_train = min(math.floor(self.train_share * len(rows) + 0.5), len(rows) - 1)
        if n_train < _FEWEST_TO_TRAIN:
            raise ValueError(
                f"Class {name!r} has {len(rows)} sample(s): too few to train on "
                f"{_FEWEST_TO_TRAIN} and test on another."
            )
        return rows[:n_train], rows[n_train:]

    def _check_enough(self, available: int, n_known: int, n_classes: int) -> None:
        if available < n_known:
            raise ValueError(
                f"Cannot draw {n_known} known classes: of the data's {n_classes}, the unknown "
                f"and reserved ones leave {max(available, 0)}."
            )


def _join(rows_of_class: Sequence[Rows], classes: Sequence[int]) -> Rows:
    return np.concatenate([np.empty(0, np.intp), *(rows_of_class[k] for k in classes)])
