"""The paper's Tables 2 to 6 and Figures 1 to 3, with its printed numbers beside ours."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from dpm.experiments.open_set._methods import RULES, W_SVMS
from dpm.experiments.open_set._results import Results, statistics
from dpm.reports import BLUE, GREEN, GREY, ORANGE, PINK, RED, new_figure

STATISTICS = ("mean", "q1", "q3")
TITLES = {
    "accuracy": "Accuracy_E without DPM",
    "accuracy_e": "Accuracy_E with DPM",
    "accuracy_o": "Accuracy_O",
    "filter_precision": "P_filter",
    "filter_recall": "R_filter",
}

_COLOURS = dict(zip([*RULES, *W_SVMS], (RED, ORANGE, BLUE, PINK, GREEN), strict=True))
_PRINTED_MARKERS = {"-": "o", "--": "x", ":": "+"}
# The paper's tables and its Figure 3 show W-SVM at this setting alone.
_PAPER_W_SVM = "w-svm-0.1"


@dataclass(frozen=True)
class Column:
    """One statistic of one method and type, down the unknown shares."""

    method: str
    type: str
    measure: str
    statistic: str = "mean"

    def ours(self, results: Results, features: str) -> list[float]:
        which: dict[str, Any] = {"features": features, "type": self.type}
        return [
            statistics(results.values(self.measure, self.method, share=share, **which))[
                STATISTICS.index(self.statistic)
            ]
            for share in results.protocol.shares
        ]

    def printed(self, results: Results) -> list[float]:
        """The paper's values; NaN where it has none."""
        method = "DPM" if self.method in RULES else {_PAPER_W_SVM: "W-SVM"}.get(self.method)
        return [
            _printed().get((method, self.type, share, self.measure, self.statistic), np.nan)
            for share in results.protocol.shares
        ]


def tables(results: Results, features: str, rule: str) -> Iterator[tuple[int, list[Column]]]:
    """Yield each table's number and its columns, for one rule in the place of the paper's DPM."""
    for number, n_known in enumerate(results.protocol.n_known, start=2):
        types = [name for name in results.types if name.endswith(str(n_known))]
        yield (
            number,
            [
                Column(rule, name, measure, statistic)
                for name in types
                for measure in ("accuracy", "accuracy_e")
                for statistic in STATISTICS
            ],
        )
    measures = ("accuracy_o", "filter_precision")
    yield 5, [Column(rule, name, measure) for measure in measures for name in results.types]
    if _PAPER_W_SVM in results.methods_on(features):
        yield (
            6,
            [
                Column(method, name, measure)
                for measure in measures
                for name in results.types
                for method in (rule, _PAPER_W_SVM)
            ],
        )


def figures(results: Results, features: str) -> Iterator[tuple[int, Any, str]]:
    """Yield each figure's number, the figure and its caption."""
    methods = results.methods_on(features)
    rules = [name for name in RULES if name in methods]
    w_svms = [name for name in W_SVMS if name in methods]
    if rules:
        lines = [(rules[-1], "accuracy", ":")] + [
            (rule, measure, style)
            for rule in rules
            for measure, style in (("accuracy_e", "--"), ("accuracy_o", "-"))
        ]
        yield 1, _panels(results, features, lines, "accuracy"), "Accuracy with and without DPM."
    if rules or w_svms:
        for number, measure, shown in (
            (2, "accuracy_o", w_svms),
            (3, "filter_precision", [name for name in w_svms if name == _PAPER_W_SVM]),
        ):
            lines = [(rule, measure, "-") for rule in rules] + [(w, measure, "--") for w in shown]
            figure = _panels(results, features, lines, TITLES[measure])
            yield number, figure, f"{TITLES[measure]} of DPM and W-SVM."


def _panels(results: Results, features: str, lines: list[tuple[str, str, str]], label: str) -> Any:
    """One panel for each type; a line is a method, a measure and a style."""
    n_columns = len(results.protocol.n_known)
    n_rows = len(results.types) // n_columns
    figure, grid = new_figure(n_rows, n_columns, width=10, height=2.7 * n_rows + 1)
    percents = 100 * np.array(results.protocol.shares)
    several_measures = len({measure for _, measure, _ in lines}) > 1
    for axes, name in zip(grid.T.flat, results.types, strict=True):
        printed = {}
        for method, measure, style in lines:
            column = Column(method, name, measure)
            ours = f"{method}: {TITLES[measure]}" if several_measures else method
            colour = _COLOURS[method]
            if measure == "accuracy":
                ours, colour = TITLES[measure], "black"
            axes.plot(percents, column.ours(results, features), style, color=colour, label=ours)
            theirs = TITLES[measure] if several_measures else "DPM" if method in RULES else "W-SVM"
            if not np.isnan(values := column.printed(results)).all():
                printed[f"printed {theirs}"] = values, style
        for title, (values, style) in printed.items():
            marker = _PRINTED_MARKERS[style]
            axes.plot(percents, values, style + marker, color=GREY, lw=0.7, ms=4, label=title)
        axes.set(title=name, ylim=(0, 1.02))
    for axes in grid[-1]:
        axes.set_xlabel("unknown test photos (%)")
    for axes in grid[:, 0]:
        axes.set_ylabel(label)
    handles = grid[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


@cache
def _printed() -> dict[tuple[Any, ...], float]:
    """Tables 2 to 6 and the R_filter of section 6.2, as printed in Papp and Szűcs (2018)."""
    text = files("dpm.experiments.open_set").joinpath("printed.csv").read_text()
    return {
        (row["method"], row["type"], float(row["unknown_share"]), row["measure"], name): float(
            row[name]
        )
        for row in csv.DictReader(text.splitlines())
        for name in STATISTICS
        if row[name]
    }
