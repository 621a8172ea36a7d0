"""What `dq test` found, such as the rows left over when those expected are paired with those that came."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from dq_assets.core.names import TableName
from dq_assets.testkit.rows import Row, Rows
from dq_assets.testkit.values import alike


@dataclass(frozen=True)
class Mismatch:
    """A row on one side only, or two that are evidently the same row with other values."""

    expected: Row | None
    actual: Row | None

    @property
    def columns(self) -> list[str]:
        """Those that differ, if there are two rows."""
        return _differing(self.expected, self.actual) if self.expected and self.actual else []


def mismatches(expected: Sequence[Row], actual: Sequence[Row]) -> list[Mismatch]:
    """In any order, and only on the columns that each expected row names."""
    taken = _pair_up(expected, actual)
    extra = [row for n, row in enumerate(actual) if n not in taken]
    found = []
    for row in (expected[n] for n in sorted(set(range(len(expected))) - set(taken.values()))):
        nearest = min(range(len(extra)), key=lambda n: len(_differing(row, extra[n])), default=None)
        found.append(Mismatch(row, None if nearest is None else extra.pop(nearest)))
    return found + [Mismatch(None, row) for row in extra]


def _pair_up(expected: Sequence[Row], actual: Sequence[Row]) -> dict[int, int]:
    """For each actual row that has one, its expected row. A vague row gives way to one that has no other match."""
    taken: dict[int, int] = {}
    free = list(range(len(actual)))

    def fits(wanted: int, n: int) -> bool:
        return all(alike(value, actual[n].get(column)) for column, value in expected[wanted].items())

    for newcomer in range(len(expected)):
        # Each entry is an expected row that seeks a match, with the moves that become possible if it finds one.
        seekers: list[tuple[int, dict[int, int]]] = [(newcomer, {})]
        unasked = dict(taken)
        for seeker, moves in seekers:
            if (match := next((n for n in free if fits(seeker, n)), None)) is not None:
                free.remove(match)
                taken |= moves | {match: seeker}
                break
            seekers += [(unasked.pop(n), moves | {n: seeker}) for n in list(unasked) if fits(seeker, n)]
    return taken


def _differing(expected: Row, actual: Row) -> list[str]:
    return [column for column, value in expected.items() if not alike(value, actual.get(column))]


class Grade(StrEnum):
    PASS = "pass"
    NOTE = "note"
    SKIP = "skip"
    FAIL = "fail"
    DRIFTED = "drifted"
    UNTESTED = "untested"

    @property
    def ok(self) -> bool:
        return self in (Grade.PASS, Grade.NOTE, Grade.SKIP)


@dataclass(frozen=True)
class Breach:
    message: str
    difference: tuple[Mismatch, ...] = ()
    sides: tuple[str, str] = ("expected", "actual")
    """What the two sides of the difference are."""
    only_a_note: bool = False
    """The model may be right, with the fault in an input that a check upstream should refuse."""


@dataclass(frozen=True)
class CaseResult:
    name: str
    model: TableName
    place: str
    """Its file and line."""
    verdict: Grade
    breaches: tuple[Breach, ...] = ()


@dataclass(frozen=True)
class PropertyResult:
    name: str
    verdict: Grade
    message: str
    inputs: int
    """How many of the inputs could have broken it."""
    situations: tuple[str, ...]
    """Those that such inputs were in."""
    breach: Breach | None = None
    given: Mapping[TableName, Rows] | None = None
    case: str | None = None
    """The counterexample, as YAML for tests/."""


@dataclass(frozen=True)
class ModelResult:
    model: TableName
    inputs: int
    situations: Mapping[str, int]
    """How many of the inputs were in each."""
    properties: tuple[PropertyResult, ...]

    @property
    def ok(self) -> bool:
        return all(result.verdict.ok for result in self.properties)
