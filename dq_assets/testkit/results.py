"""What `dq test` found."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from dq_assets.core.names import TableName
from dq_assets.testkit.matching import Mismatch
from dq_assets.testkit.rows import Rows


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
