"""The faults to plant. Each turns a delivery's rows into those of a bad delivery, and knows the check that stops it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from dq_assets.core import phrases
from dq_assets.core.names import DAY
from dq_assets.core.sql import Sql, join, name, names, sql, union, where
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze, Model
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.testkit.drill import advice
from dq_assets.testkit.drill.nights import DrillTarget
from dq_assets.testkit.generator.code import words
from dq_assets.testkit.values import INTEGER_BITS, is_number

FEW = 50
"""A fault in some rows is in one of every so many: too few for `volume` to notice."""
MOST_SEGMENTS = 50


@dataclass(frozen=True)
class PlantedFault:
    name: str
    description: str
    plant: Callable[[Sql], Sql | None]
    """From a delivery's rows to the faulty ones; None if it does not come."""
    remedies: list[advice.Remedy]


@dataclass(frozen=True)
class Faults:
    """Those that can befall one source."""

    project: Project
    table: Bronze
    target: DrillTarget
    bronze: ParquetRelation
    due: bool
    """The night really had a delivery of it."""

    def __iter__(self) -> Iterator[PlantedFault]:
        table, key, landed = self.table, self.table.source.key, self.target.deliveries[-1].landed
        if self.due:
            yield PlantedFault("missing_file", "a missing file", lambda rows: None, advice.deadline(table, landed))
        yield PlantedFault(
            "half_file", "half a file", self._tonight(self._halved), advice.band(table, landed, self._amounts)
        )
        if segment := self._segment():
            column, value = segment
            without = "(select * from {r} where {c} <> {v} or {c} is null)"
            yield PlantedFault(
                "lost_segment",
                f"no rows for {phrases.segment([column], [value])}",
                self._tonight(lambda rows: sql(without, r=rows, c=name(column), v=value)),
                advice.segments(table, landed, column),
            )
        repeat = (
            ("second_mapping_row", "a second mapping row") if self._is_mapping else ("repeated_keys", "repeated keys")
        )
        yield PlantedFault(*repeat, self._repeated, advice.key(table))
        if required := [column for column in key if column not in table.source.nullable_key]:
            nulled = "(select * replace (if({few}, null, {c}) as {c}) from {r})"
            yield PlantedFault(
                "null_keys",
                "null keys",
                lambda rows: sql(nulled, few=self._every(FEW), c=name(required[-1]), r=rows),
                advice.filled_in(table, required[-1]),
            )
        if dropped := min(reversed(self._values), key=lambda c: table.source.columns[c].optional, default=None):
            yield PlantedFault(
                "dropped_column",
                f"no column {dropped}",
                lambda rows: sql("(select * exclude ({c}) from {r})", c=name(dropped), r=rows),
                advice.filled_in(table, dropped),
            )
        if self._amounts:
            yield PlantedFault(
                "amounts_times_100",
                "amounts times 100",
                self._tonight(self._in_cents),
                advice.level(table, self._amounts[0]),
            )
        if self.target.day:
            yield PlantedFault("stale_rows", "only stale rows", self._stale, advice.deadline(table, landed))

    def rows_of(self, *contents: str) -> Sql:
        return sql("(select {c} from {r})", c=names(self._columns), r=self.bronze.of_slices(contents))

    def _tonight(self, plant: Callable[[Sql], Sql]) -> Callable[[Sql], Sql]:
        """Where one file brought all of history, a fault on every day of it would leave nothing to compare with."""
        if self.target.earlier or not self.target.day:
            return plant
        return lambda rows: union([self._on_days(rows, "<"), plant(self._on_days(rows, ">="))], self._columns)

    def _on_days(self, rows: Sql, than_the_newest: Literal["<", ">="]) -> Sql:
        when = name(self.table.source.event_time or DAY)
        return where(rows, sql("cast({t} as date) {op} {day}", t=when, op=Sql(than_the_newest), day=self.target.day))

    def _halved(self, rows: Sql) -> Sql:
        return sql("(select * from {r} qualify not {other})", r=rows, other=self._every(2))

    def _repeated(self, rows: Sql) -> Sql:
        """With a key, the copy disagrees with its original: `merge` would rightly drop one that did not."""
        again = sql("(select * from {r} qualify {few})", r=rows, few=self._every(FEW))
        texts = [column for column in self._values if self._columns[column] == "VARCHAR"]
        numbers = [column for column in self._values if is_number(self._columns[column])]
        alterable = texts + numbers if self._is_mapping else self._amounts + numbers + texts
        if self.table.source.key and alterable:
            other = "concat({c}, ' 2')" if alterable[0] in texts else "coalesce({c}, 0) + 1"
            again = sql(f"(select * replace ({other} as {{c}}) from {{r}})", c=name(alterable[0]), r=again)
        return sql("(select * from {r} union all select * from {again})", r=rows, again=again)

    def _in_cents(self, rows: Sql) -> Sql:
        scaled = join(sql("{c} * 100 as {c}", c=name(column)) for column in self._amounts)
        return sql("(select * replace ({scaled}) from {r})", scaled=scaled, r=rows)

    def _stale(self, rows: Sql) -> Sql:
        """The file before it, sent again; or, if there is none, this one without its newest day."""
        return self.rows_of(self.target.earlier.content) if self.target.earlier else self._on_days(rows, "<")

    def _every(self, n: int) -> Sql:
        return sql("(row_number() over (order by hash({c})) % {n} = 1)", c=names(self._columns), n=n)

    def _segment(self) -> tuple[str, object] | None:
        """The smallest one that is at least a twentieth of the rows, of the column that has the fewest."""
        rows = self.rows_of(*(delivery.content for delivery in self.target.deliveries))
        found = []
        for column in self.table.source.volume.by or [c for c, kind in self._columns.items() if kind == "VARCHAR"]:
            query = "select {c}, count(*) from {r} where {c} is not null group by 1 order by 2, 1 limit {n}"
            counts = self.bronze.engine.rows(sql(query, c=name(column), r=rows, n=MOST_SEGMENTS + 1))
            if 1 < len(counts) <= MOST_SEGMENTS and self.table.source.key != (column,):
                total = sum(n for _, n in counts)
                found.append((len(counts), column, next((v for v, n in counts if 20 * n >= total), counts[-1][0])))
        return min(found, key=lambda one: one[0])[1:] if found else None

    @cached_property
    def _columns(self) -> dict[str, str]:
        return self.table.source.stored_columns

    @cached_property
    def _values(self) -> list[str]:
        source = self.table.source
        return [column for column in self._columns if column not in (*source.key, source.event_time, source.latest_by)]

    @cached_property
    def _amounts(self) -> list[str]:
        """Its decimals and floats or, failing those, the integers that some model conserves."""
        numbers = [column for column in self._values if is_number(self._columns[column])]
        conserved = words(" ".join(e for model in self._readers for e in model.settings.grain.conserve.values()))
        return [c for c in numbers if self._columns[c] not in INTEGER_BITS] or [
            c for c in numbers if c.lower() in conserved
        ]

    @cached_property
    def _readers(self) -> list[Model]:
        silver = self.table.name.in_layer("silver")
        return [table for table in self.project.tables.values() if isinstance(table, Model) and silver in table.inputs]

    @cached_property
    def _is_mapping(self) -> bool:
        return any(self.table.name.in_layer("silver") not in model.settings.grain.parents for model in self._readers)
