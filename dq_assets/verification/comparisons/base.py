"""What a comparison is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Generic, Self, TypeVar

from dq_assets.core.days import Day
from dq_assets.pipeline.builders.build import Build, StagedFiles
from dq_assets.pipeline.planning.corrections import as_it_was_built
from dq_assets.pipeline.planning.plan import Request
from dq_assets.pipeline.planning.planner import plan_for
from dq_assets.pipeline.publishing import damaged_files
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Table
from dq_assets.state.versions import Version
from dq_assets.verification.findings import Difference
from dq_assets.verification.turns import Span

T = TypeVar("T", bound=Table)


class NotComparable(Exception):
    """The table cannot be compared today, so it is not verified. Its text completes "Not compared: ..."."""


class OptsOut(NotComparable):
    """Its settings leave nothing to compare, so it is no less verified, and its turn is not kept for another day."""


@dataclass(eq=False)
class Comparison(ABC, Generic[T]):
    against: ClassVar[str]
    """Completes "every row against ..."."""

    table: T
    run: Run
    left_out: str = field(default="", init=False)
    """A part that it turned out unable to compare. It completes "Not compared: ..."."""

    @property
    def is_repeatable(self) -> bool:
        """With the same version and inputs, it would find the same again."""
        return False

    @classmethod
    def of(cls, table: T, run: Run, thorough: bool) -> Self | None:
        """None if the table does not need this comparison now."""
        return cls(table, run)

    @abstractmethod
    def rows_read(self) -> Mapping[Day, int]:
        """About how many rows it reads for each day. If it cannot be divided, all are under the day None."""

    @abstractmethod
    def differences(self, span: Span) -> Iterator[Difference]:
        """May raise NotComparable."""

    @cached_property
    def served(self) -> Version:
        return self.run.served(self.table.name)

    @cached_property
    def build(self) -> Build:
        """With the inputs, the clock and the decisions of the version being served. Nothing is staged in it."""
        inputs = as_it_was_built(self.table, self.run.record)
        plan = plan_for(self.table, self.run.record, self.run.now, Request(), inputs)
        if inputs is None or plan.edited:
            raise NotComparable(f"its rows, since it has been edited after version {self.served.number} was built")
        for name, used in inputs.inputs.items():  # The files of served versions have been checked already.
            is_replaced = name.is_stored and used.number != self.run.served(name).number
            if is_replaced and damaged_files(self.run.project.warehouse, self.run.state, used):
                raise NotComparable(f"its rows, since the version of {name} that it was built from is damaged")
        build = Build(plan, self.run, StagedFiles(self.table.name, self.run))
        build.set_clock()
        return build


def added_up(counts: Iterable[Mapping[Day, int]]) -> dict[Day, int]:
    total: dict[Day, int] = {}
    for by_day in counts:
        for day, rows in by_day.items():
            total[day] = total.get(day, 0) + rows
    return total
