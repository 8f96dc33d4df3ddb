"""The measures of every set, preset and draw."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dpm._support.checks import check_choice
from dpm.experiments.look_alikes._measures import MEASURES
from dpm.reports import text_table

HEADLINE = "auroc", "accuracy_o", "accuracy_o_told"


class Results:
    """What `reproduce` returns.

    Attributes
    ----------
    records : list of dict
        One for each set, preset and seed, with its measures. Ready for ``pandas.DataFrame``.
    sets, presets : list of str
    """

    def __init__(self, records: Iterable[dict[str, Any]]) -> None:
        self.records = list(records)
        self.sets = list(dict.fromkeys(record["set"] for record in self.records))
        self.presets = list(dict.fromkeys(record["preset"] for record in self.records))

    def values(self, measure: str, preset: str, name: str) -> np.ndarray:
        """A measure in each draw of the set with this `name`."""
        check_choice("measure", measure, MEASURES)
        check_choice("preset", preset, self.presets)
        check_choice("name", name, self.sets)
        chosen = (r for r in self.records if (r["preset"], r["set"]) == (preset, name))
        return np.array([record[measure] for record in chosen])

    def mean(self, measure: str, preset: str, name: str | None = None) -> float:
        """The mean over draws, then over the sets that have the measure, or in the one named."""
        means = [self.values(measure, preset, n).mean() for n in ([name] if name else self.sets)]
        defined = [mean for mean in means if not math.isnan(mean)]
        return float(np.mean(defined)) if defined else math.nan

    def table(self, measure: str) -> tuple[list[str], list[list[Any]]]:
        """A header and a row for each preset. The standard error is that of the draws alone."""
        rows = [
            [
                preset,
                *(self.mean(measure, preset, name) for name in self.sets),
                self.mean(measure, preset),
                self._standard_error(measure, preset),
            ]
            for preset in self.presets
        ]
        return [MEASURES[measure], *self.sets, "Mean", "Standard error"], rows

    def headline(self) -> str:
        """The main tables as text."""
        return "\n\n".join(text_table(*self.table(measure)) for measure in HEADLINE)

    def _standard_error(self, measure: str, preset: str) -> float:
        each = (self.values(measure, preset, name) for name in self.sets)
        variances = [v.var(ddof=1) / len(v) for v in each if len(v) > 1 and np.isfinite(v).all()]
        return math.sqrt(sum(variances)) / len(variances) if variances else math.nan
