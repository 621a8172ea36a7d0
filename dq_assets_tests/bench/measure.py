"""What a command costs, whole process and children included."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    output: str = ""

    def __str__(self):
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.megabytes:6.0f} MB"

    def over(self, other: "Cost") -> str:
        wall, cpu, memory = self.wall / other.wall, self.cpu / other.cpu, self.megabytes / other.megabytes
        return f"{wall:7.2f} × wall {cpu:7.2f} × CPU {memory:6.2f} × memory"


def measure(*command, **environment) -> Cost:
    """The benchmark ends if the command fails."""
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | environment
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        # A child's peak memory starts from its parent's, so a bare interpreter stands between this process and it.
        subprocess.run(
            [sys.executable, "-I", "-S", "-c", _LAUNCH, *map(str, command)], stdout=output, stderr=errors, env=variables
        )
        output.seek(0)
        errors.seek(0)
        printed, complaints = output.read(), errors.read()
    code, wall, cpu, kilobytes = map(float, complaints.splitlines()[-1].split())
    if code:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{printed[-3000:]}\n{complaints[-3000:]}")
    return Cost(wall, cpu, kilobytes / (2**20 if sys.platform == "darwin" else 2**10), printed)


_LAUNCH = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{status} {time.perf_counter() - started} {used.ru_utime + used.ru_stime} {used.ru_maxrss}", file=sys.stderr)
"""


def middle(costs: list[Cost]) -> Cost:
    return Cost(*(median(getattr(cost, part) for cost in costs) for part in ("wall", "cpu", "megabytes")))
