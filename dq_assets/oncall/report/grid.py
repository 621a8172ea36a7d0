"""Each table's checks, day by day."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

from markupsafe import Markup

from dq_assets.core import phrases
from dq_assets.core.names import TableName
from dq_assets.core.results import Status
from dq_assets.oncall.context import OnCallContext
from dq_assets.oncall.report.charts import short
from dq_assets.state.history import History, TableDay

NEAREST_THE_SOURCE = ("silver", "bronze")


def readers_first(tables: Iterable[TableName]) -> list[TableName]:
    """Gold, then any layer that dq does not build, then silver and bronze."""

    def position(table: TableName) -> tuple[int, bool, str]:
        depth = NEAREST_THE_SOURCE.index(table.layer) if table.layer in NEAREST_THE_SOURCE else -1
        return depth, table.layer != "gold", table

    return sorted(tables, key=position)


@dataclass(frozen=True)
class _DayOnRecord:
    """Equal for as long as nothing is added to the day's results, and no table is renamed."""

    day: date
    last_result: tuple[int, str] | None
    tables: tuple[TableName, ...]
    history: History = field(compare=False)


def grid(oncall: OnCallContext, days: Sequence[date]) -> dict[TableName, Markup]:
    """Each table's row of cells."""
    history, roster = oncall.state.history, tuple(oncall.state.project_tables.owners())
    columns = [_column(_DayOnRecord(day, history.last_result_of(day), roster, history)) for day in days]
    no_runs = [_drawn(None, day) for day in days]
    return {
        table: Markup("".join([column.get(table, no_run) for column, no_run in zip(columns, no_runs, strict=True)]))
        for table in readers_first(oncall.project.tables)
    }


@lru_cache(maxsize=400)
def _column(recorded: _DayOnRecord) -> dict[str, Markup]:
    """The console is asked for the same days again and again, and reading them is half of a large report's time."""
    return {table: _drawn(found, recorded.day) for table, found in recorded.history.table_days(recorded.day).items()}


@lru_cache(maxsize=1000)
def _drawn(found: TableDay | None, day: date) -> Markup:
    return Markup('<i class="{}" title="{}"></i>').format(*_cell(found, short(day)))


def _cell(day: TableDay | None, label: str) -> tuple[str, str]:
    """Its tone and its tip."""
    if day is None:
        return "none", f"{label}: no run"
    if day.blocked:
        return "bad", f"{label}: {', '.join(day.blocked)} failed"
    if day.stopped is Status.SKIPPED:
        return "stalled", f"{label}: held up by {phrases.some(day.causes, separator=', ')}"
    if day.warned:
        return "warn", f"{label}: {', '.join(day.warned)} warned"
    if day.stopped:
        return "stalled", f"{label}: {day.stopped}"
    return ("good", f"{label}: passed") if day.judged else ("idle", f"{label}: nothing new to check")
