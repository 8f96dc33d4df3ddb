import itertools

import pytest

from dpm._support import progress as module
from dpm._support.progress import progress, show_progress


@pytest.fixture
def lines(monkeypatch, capsys):
    def count(items, seconds_each, total=None):
        monkeypatch.setattr(module, "monotonic", itertools.count(0, seconds_each).__next__)
        with show_progress():
            assert len(list(progress(items, "Photos", total))) == 8
        return capsys.readouterr().err.splitlines(keepends=True)

    return count


def test_a_log_gets_a_whole_line_now_and_then_and_at_the_end(lines):
    assert lines(iter(range(8)), 3, total=8) == [
        "dpm: Photos: 1 of 8 (12%) in 00:03, about 00:21 left\n",
        "dpm: Photos: 5 of 8 (62%) in 00:15, about 00:09 left\n",
        "dpm: Photos: 8 of 8 (100%) in 00:24\n",
    ]
    assert lines(range(8), 0.5)[-1] == "dpm: Photos: 8 of 8 (100%) in 00:04\n"
    assert lines(iter(range(8)), 0.5) == ["dpm: Photos: 2 in 00:01\n"]


def test_a_quick_step_leaves_no_line(lines):
    assert lines(range(8), 0.1) == []
