"""A table's rows by day, whether or not it is stored by day."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

from dq_assets.core.days import Day
from dq_assets.core.sql import Sql, name, one_of, sql, where
from dq_assets.relations.base import Relation


def date_columns(rows: Relation, among: Iterable[str]) -> list[str]:
    kinds = {column.lower(): kind for column, kind in rows.columns.items()}
    return [column for column in among if kinds.get(column.lower()) == "DATE"]


@dataclass(frozen=True)
class RowsByDay:
    rows: Relation
    column: str | None
    """What gives a row its day. With none, every row is of the day None."""

    @property
    def stored_by_day(self) -> bool:
        return (self.column or "").lower() == (self.rows.day_column or "").lower()

    @property
    def day(self) -> Sql:
        return sql("cast({c} as date)", c=name(self.column) if self.column else None)

    def on(self, days: Collection[Day]) -> Sql:
        if self.stored_by_day:
            return self.rows.on(days)
        return where(self.rows.all(), one_of(self.day, days))

    def days(self, stored: Collection[Day] | None = None) -> set[date]:
        """Those that have rows, in the whole table or among the rows stored under certain days."""
        if self.stored_by_day:
            return {day for day in self.rows.counts if day and (stored is None or day in stored)}
        rows = self.rows.all() if stored is None else self.rows.on(stored)
        return {day for (day,) in self.rows.engine.rows(sql("select distinct {d} from {r}", d=self.day, r=rows)) if day}

    def of(self, version: Relation | None) -> "RowsByDay | None":
        """The same view of another version, if that has the same columns."""
        return RowsByDay(version, self.column) if version and version.same_shape(self.rows) else None
