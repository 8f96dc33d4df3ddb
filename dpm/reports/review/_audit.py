"""The review of training samples: doubtful labels, sets of copies, and then the rest by class."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from dpm._support.copies import linked
from dpm.reports.review._map import lay_out
from dpm.reports.review._page import write_page
from dpm.reports.review._samples import LabelCodes, Nearest, Samples, section

_KINDS_OF_COPY = {
    "conflicts": "Under two labels",
    "leaks": "In training and test",
    "copies": "Copies",
}


def write_audit_review(
    out: str | os.PathLike[str],
    samples: Samples,
    result: Any,
    *,
    nearest: Nearest | None,
    train_arguments: Sequence[str],
    unknown_label: Any = None,
    doubtful: ArrayLike | None = None,
    held_out: ArrayLike | None = None,
    skipped: Sequence[tuple[str, str]] = (),
    n_jobs: int | None = None,
) -> Path:
    """Write the page of `write_triage_review` for an audit.

    Parameters
    ----------
    samples : Samples
        Its labels are the given ones.
    result : Audit
    nearest : Nearest or None
        Each sample's nearest among the others.
    unknown_label : optional
        The label that means "none of these", if the samples have one.
    doubtful : array of n booleans, optional
        By default, the samples for which another label is suggested.
    held_out : array of n booleans, optional
        Test samples. They are shown only as copies, and are never in the saved table.
    """
    check_consistent_length(samples.names, result.doubt, result.duplicate_of, doubtful, held_out)
    special = [] if unknown_label is None else [unknown_label]
    encode = LabelCodes(
        [*sorted({*map(str, samples.labels), *map(str, result.suggested)}), *special]
    )
    labels, suggested = encode(samples.labels), encode(result.suggested)
    is_test = np.zeros(len(samples), bool) if held_out is None else np.asarray(held_out, bool)
    is_doubtful = ~is_test & (suggested != labels if doubtful is None else np.asarray(doubtful))
    order = np.argsort(-np.asarray(result.doubt), kind="stable")

    sections = [section("doubtful", "Doubtful labels", order[is_doubtful[order]])]
    copy_set = np.full(len(samples), -1)
    sets = _sets_of_copies(np.asarray(result.duplicate_of), labels, is_test)
    for kind, title in _KINDS_OF_COPY.items():
        members = [index for one in sets[kind] for index in _largest_first(samples, one)]
        sections.append(section(kind, title, np.array(members, np.intp)))
    for number, one in enumerate(one for kind in _KINDS_OF_COPY for one in sets[kind]):
        copy_set[one] = number
    rest = order[(~is_doubtful & ~is_test & (copy_set < 0))[order]]
    sections += [
        section("class", name, rest[labels[rest] == code], label=code)
        for code, name in enumerate(encode.names)
    ]

    content = {
        "kind": "audit",
        "labels": encode.names,
        "unknown": encode(special)[0] if special else None,
        "label": labels,
        "guess": suggested,
        "doubtful": is_doubtful,
        "copySet": copy_set,
        "heldOut": is_test,
    }
    if samples.coordinates is not None:
        content["map"] = {"points": lay_out([(samples.coordinates, labels)])[0]}
    return write_page(
        out,
        content,
        samples,
        sections,
        nearest=nearest,
        train_arguments=train_arguments,
        skipped=skipped,
        n_jobs=n_jobs,
    )


def _sets_of_copies(
    duplicate_of: np.ndarray, labels: np.ndarray, is_test: np.ndarray
) -> dict[str, list[np.ndarray]]:
    """The sets by kind. A copy of a copy belongs to the same set."""
    copies = np.flatnonzero(duplicate_of >= 0)
    component = linked(copies, duplicate_of[copies], len(duplicate_of))
    sets = defaultdict(list)
    for number in np.unique(component[copies]):
        members = np.flatnonzero(component == number)
        if len(set(is_test[members])) > 1:
            sets["leaks"].append(members)
        else:
            sets["conflicts" if len(set(labels[members])) > 1 else "copies"].append(members)
    return sets


def _largest_first(samples: Samples, members: np.ndarray) -> np.ndarray:
    """The page keeps the first of a set, and a copy that was shrunk or cropped is smaller."""
    files = samples.files_of(members)
    sizes = [Path(file).stat().st_size if file and Path(file).is_file() else 0 for file in files]
    return members[np.argsort(np.negative(sizes), kind="stable")]
