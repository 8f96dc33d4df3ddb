"""What to expect of a model, estimated from its training samples alone."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

from dpm._support.intervals import Interval

_FEW_SAMPLES = 15
_GOOD = 0.9
_LISTED = 3


class Confusion(NamedTuple):
    """Of the `size` held-out samples of class `label`, `n_taken` were guessed to be `guess`."""

    label: Any
    guess: Any
    n_taken: int
    size: int


@dataclass(frozen=True)
class Quality:
    """How a model did on training samples that were held out. ``str`` puts it in plain words.

    Attributes
    ----------
    accuracy : float
        The share of known samples whose best guess is right.
    strangers_caught : float or None
        The share of strangers that the present threshold rejects, with each class in turn
        playing the stranger. None with fewer than three classes, and under an exact rule.
    accuracy_interval, strangers_caught_interval : pairs of float
        90% intervals. The second is None where its share is.
    known_rejected : float or None
        The share of known samples that the present threshold rejects. None under an exact rule.
    most_confused : list of (label, guess, n_taken, size)
        The commonest mistakes, first those that take the largest share of a class.
    class_sizes : dict
        The number of training samples of each class, without copies.
    """

    accuracy: float
    accuracy_interval: Interval
    strangers_caught: float | None
    strangers_caught_interval: Interval | None
    known_rejected: float | None
    most_confused: list[Confusion]
    class_sizes: dict[Any, int]

    def __str__(self) -> str:
        total = sum(self.class_sizes.values())
        lines = [f"What to expect, judged from the {total:,} training examples alone:"]
        lines += map(_indented, self._findings())
        if advice := self._advice():
            lines += ["What would help:", *map(_indented, advice)]
        return "\n".join(lines)

    def _findings(self) -> list[str]:
        findings = []
        if len(self.class_sizes) > 1:
            accuracy = _about(self.accuracy, self.accuracy_interval)
            findings.append(f"The best guess names the right class for {accuracy} of known ones.")
        if self.known_rejected is not None:
            findings.append(f"About {self.known_rejected:.0%} of known ones are called unknown.")
        if self.strangers_caught is None or self.strangers_caught_interval is None:
            findings.append(
                "How many strangers are caught cannot be told: that takes at least three classes, "
                "and the default rule."
            )
        else:
            caught = _about(self.strangers_caught, self.strangers_caught_interval)
            findings.append(
                f"Of strangers that differ as much as the classes do, {caught} are caught."
            )
        if mistakes := self.most_confused[:_LISTED]:
            listed = "; ".join(
                f"{label!r} taken for {guess!r} ({n_taken} of {size})"
                for label, guess, n_taken, size in mistakes
            )
            findings.append(f"Most confused: {listed}.")
        return findings

    def _advice(self) -> list[str]:
        advice, sizes = [], self.class_sizes
        if small := sorted(
            (name for name in sizes if sizes[name] < _FEW_SAMPLES), key=sizes.__getitem__
        ):
            listed = ", ".join(f"{name!r} ({sizes[name]})" for name in small[:_LISTED])
            if len(small) > _LISTED:
                listed += f" and {len(small) - _LISTED} more"
            advice.append(f"More examples of {listed}: a class should have {_FEW_SAMPLES} or more.")
        for label, guess, n_taken, size in self.most_confused[:1]:
            if n_taken > max(1, (1 - _GOOD) * size):
                advice.append(
                    f"Check the labels of {label!r} and {guess!r}. If they are right, add examples "
                    "that show the difference, or merge the two."
                )
        if self.strangers_caught is None:
            advice.append("Test the model on some real strangers.")
        elif self.strangers_caught < _GOOD:
            advice.append(
                "To catch more strangers, add examples of them to the training, or allow a higher "
                "false-reject rate."
            )
        return advice


def _about(share: float, interval: Interval) -> str:
    return f"about {share:.0%} (likely {interval[0]:.0%} to {interval[1]:.0%})"


def _indented(sentence: str) -> str:
    return textwrap.fill(
        sentence,
        100,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
