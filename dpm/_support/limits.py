"""The memory and the cores that this process may use, which in a container are not the machine's.

Linux states the limits in control groups. A group is also bound by the limits of those above it.
"""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from joblib import cpu_count

_MEMBERSHIPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


@cache
def memory_limit() -> float:
    """The bytes past which this process would be killed or made to swap; infinite if unknown."""
    limits = [math.inf]
    if sys.platform != "win32":
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(group / name)
    return min(limit for limit in limits if limit > 0)


@cache
def core_limit() -> int:
    """The cores that this process can keep busy."""
    limits = [cpu_count()]  # joblib knows the affinity, but only the topmost group's quota.
    for group in _control_groups("cpu"):
        files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        match [number for name in files for number in _numbers(group / name)]:
            case [quota, period] if quota and period:
                limits.append(math.ceil(quota / period))
    return min(limits)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, in cgroups v1 or v2."""
    for line in _read(_MEMBERSHIPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, group = _GROUPS / (controllers and controller), PurePosixPath(name.lstrip("/"))
            yield from (root / folder for folder in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    """The numbers in a file, without the "max" or -1 that stands for no limit."""
    return [int(word) for word in _read(path).split() if word.isdecimal()]


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
