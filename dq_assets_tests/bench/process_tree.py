"""The CPU time and peak memory of each process in a tree, polled from Linux's /proc."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    program: str
    cpu: float
    megabytes: float


def usage(roots: Iterable[int]) -> dict[int, Usage]:
    """Of those processes and all below them, since each started."""
    found = {}
    for pid in _with_descendants(roots):
        with suppress(OSError, KeyError):  # It has just ended.
            ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
            cpu = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            found[pid] = Usage(status["Name"].strip(), cpu, int(status["VmHWM"].split()[0]) / 1024)
    return found


def _with_descendants(roots: Iterable[int]) -> Iterator[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    waiting = list(roots)
    while waiting:
        yield (pid := waiting.pop())
        waiting += children.get(pid, [])
