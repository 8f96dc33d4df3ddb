"""The defaults for memory and threads, in imitations of containers."""

import mmap
import sys

import numpy as np
import pytest

from dpm._support import limits, memory
from dpm._support.threads import n_threads

MB = 1 << 20


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Puts the process in control groups with these files, on a machine of 64 cores and 64 GB."""

    def enter(memberships, files):
        for name, text in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        limits.memory_limit.cache_clear()
        limits.core_limit.cache_clear()

    for variable in ("DPM_MEMORY_MB", "DPM_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(limits, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    monkeypatch.setattr(limits, "cpu_count", lambda: 64)
    machine = {"SC_PHYS_PAGES": 64 * 1024, "SC_PAGE_SIZE": MB}
    monkeypatch.setattr(limits.os, "sysconf", machine.get, raising=False)
    yield enter
    limits.memory_limit.cache_clear()
    limits.core_limit.cache_clear()


@pytest.mark.parametrize(
    ("memberships", "files", "budget", "threads"),
    [
        ("0::/", {}, 1024, 64),
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, 1024, 64),
        ("0::/", {"memory.max": 2048 * MB, "cpu.max": "250000 100000"}, 512, 3),
        ("0::/", {"memory.max": 512 * MB}, 128, 4),
        ("0::/", {"memory.max": "max", "memory.high": 100 * MB}, 25, 1),
        ("0::/a/b", {"a/memory.max": 1024 * MB, "a/b/cpu.max": "200000 100000"}, 256, 2),
        ("4:memory:/hidden/a", {"memory/memory.limit_in_bytes": 1024 * MB}, 256, 8),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 1024, 64),
        (
            "2:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": 50, "cpu/a/cpu.cfs_period_us": 99},
            1024,
            1,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 1024, 64),
    ],
)
def test_the_defaults_respect_a_containers_limits(container, memberships, files, budget, threads):
    container(memberships, files)
    assert (memory.memory_budget(), n_threads()) == (budget * MB, threads)


def test_the_environment_overrules_a_container(container, monkeypatch):
    container("0::/", {"memory.max": 512 * MB, "cpu.max": "100000 100000"})
    monkeypatch.setenv("DPM_MEMORY_MB", "300")
    monkeypatch.setenv("DPM_NUM_THREADS", "9")
    assert (memory.memory_budget(), n_threads()) == (300 * MB, 9)


def test_mapped_arrays_need_nothing_that_windows_lacks(monkeypatch):
    monkeypatch.setenv("DPM_MEMORY_MB", "1")
    rows = np.random.default_rng(0).random((300, 1000))
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.delattr(mmap, "MADV_DONTNEED", raising=False)
        windows.delattr(memory.os, "posix_fallocate", raising=False)
        matrix = memory.collect_rows(rows, len(rows))
    assert memory.mapping_of(matrix) is not None
    np.testing.assert_array_equal(matrix, rows)
