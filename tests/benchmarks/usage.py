"""What a running process has used, as Linux's /proc tells it."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PROC = Path("/proc")


class _Task(NamedTuple):
    id: int
    name: str
    parent: int
    cpu_seconds: float


def peak_bytes(pid: int) -> int:
    """The largest resident set so far, mapped files included."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", (PROC / str(pid) / "status").read_text())
    return 1024 * int(kilobytes)


def descendants(pid: int) -> list[int]:
    """A process's children, their children, and so on."""
    tasks, family = _tasks(PROC), [pid]
    for parent in family:
        family += [task.id for task in tasks if task.parent == parent]
    return family[1:]


def resident_bytes(pid: int) -> int:
    """The resident set, mapped files included, or 0 if the process has ended."""
    with suppress(OSError):
        return int((PROC / str(pid) / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def cpu_seconds(pid: int) -> float:
    """The CPU time of a process and its children, such as the daemons of `asc serve`."""
    return sum(task.cpu_seconds for task in _tasks(PROC) if pid in (task.id, task.parent))


def thread_cpu_seconds(pid: int, name: str) -> float:
    """The CPU time of the process's threads whose names contain `name`."""
    return sum(task.cpu_seconds for task in _tasks(PROC / str(pid) / "task") if name in task.name)


def _tasks(folder: Path) -> list[_Task]:
    tasks, ticks_a_second = [], os.sysconf("SC_CLK_TCK")
    for path in folder.glob("[0-9]*"):
        with suppress(OSError):  # it has ended since the listing
            head, _, tail = (path / "stat").read_text(errors="replace").rpartition(")")
            fields = tail.split()  # proc(5) numbers these from 3
            parent, user, system = int(fields[1]), int(fields[11]), int(fields[12])
            name = head.partition("(")[2]
            tasks.append(_Task(int(path.name), name, parent, (user + system) / ticks_a_second))
    return tasks
