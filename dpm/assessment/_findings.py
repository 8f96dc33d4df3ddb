"""An audit as a list of things to put right."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from dpm.assessment._audit import Audit


class Finding(Enum):
    """What is the matter with a sample, the gravest first."""

    TWO_LABELS = "two labels"
    LEAKED = "in training and test"
    DOUBTFUL = "doubtful label"
    COPY = "copy"


class Entry(NamedTuple):
    """A finding about one `row`. `other` is the copy that it concerns, or -1."""

    row: int
    kind: Finding
    other: int


def list_findings(audit: Audit, labels: Sequence[Any], is_test: np.ndarray) -> list[Entry]:
    """Every finding, by kind and then by doubt. A sample may have several."""
    entries = [
        Entry(row, Finding.DOUBTFUL, -1)
        for row, suggested in enumerate(audit.suggested.tolist())
        if suggested != labels[row]
    ]
    for row in np.flatnonzero(audit.duplicate_of >= 0).tolist():
        first = int(audit.duplicate_of[row])
        kinds = [Finding.TWO_LABELS] * (labels[row] != labels[first])
        kinds += [Finding.LEAKED] * bool(is_test[row] != is_test[first])
        entries += [Entry(row, kind, first) for kind in kinds or [Finding.COPY]]
    order = list(Finding)
    return sorted(entries, key=lambda e: (order.index(e.kind), -audit.doubt[e.row], e.row))
