"""What an erasure would take: the rows that have the value, and the other versions of their records."""

import sys
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date

from dq_assets.core.decisions import Erased
from dq_assets.core.errors import UsageError
from dq_assets.core.names import DAY, DELIVERY, TableName
from dq_assets.core.personal import by_name, is_about_people
from dq_assets.core.sql import (
    Sql,
    any_of,
    empty,
    join,
    literal,
    name,
    names,
    one_of,
    sql,
    union,
    where,
    with_keys,
    without_keys,
)
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.queries import Columns
from dq_assets.ingest.erasing.matching import ErasedRows
from dq_assets.ingest.values import Typing, trimmed
from dq_assets.pipeline.keeping_out import erasures_of
from dq_assets.project.contract import with_type
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.relations.stage import conform
from dq_assets.state.store import State
from dq_assets.state.versions import Version

SHORTEST, MOST_VALUES = 3, 1000
"""Of the texts in one column that are looked for elsewhere."""
MOST_RECORDS = 10_000
"""Every run reads the record of an erasure. A record past these is still kept out, and is warned of as new."""


@dataclass(frozen=True)
class Found:
    erased: Erased
    keys: tuple[str, ...] = ()
    """The hash of each key that is left with no version."""
    personal: tuple[str, ...] = ()
    other_values: tuple[str, ...] = ()
    """These two are the texts that only the erased rows have."""
    first_day: date | None = None
    served: int = 0
    """Rows of silver and of its quarantine."""
    delivered: int = 0
    """Rows of bronze."""
    other_case: int = 0
    """Rows of bronze that stay, and have the value in another letter case."""
    elsewhere: tuple[tuple[str, int], ...] = ()
    """Each column of any source that goes on having the value, with its number of rows."""


def require_fit(source: Bronze, column: str, value: str, project: Project) -> None:
    with closing(DuckDBEngine(project.settings.timezone)) as engine:
        if engine.row(sql("select {v} is null", v=_typed(source, column, value)))[0]:
            raise UsageError(
                f"{column} has the type {source.source.columns[column].type}, and the value does not fit it"
            )


def _typed(source: Bronze, column: str, value: str, as_type: str | None = None) -> Sql:
    settings = source.source.columns[column]
    settings = with_type(settings, as_type) if as_type else settings
    return Typing(literal(value), "VARCHAR", settings, source.source.contract).value


def matching(source: Bronze, column: str, value: str, project: Project, state: State) -> ErasedRows:
    """The rows that have the value."""
    erased = ErasedRows(state.stand_in_key().decode(), source.source.stored_columns, text=value)
    with closing(DuckDBEngine(project.settings.timezone)) as engine:
        (hashed,) = engine.row(sql("select {h}", h=erased.hash_of([column], lambda _: _typed(source, column, value))))
    return replace(erased, hashes={(column,): [hashed]})


def standing_erasure(source: Bronze, column: str, value: str, project: Project, state: State) -> Erased | None:
    """The one that keeps this value out, whatever type the column had when it was made."""
    made = erasures_of(source, state.decisions.about(source.name.in_layer("silver")))
    with closing(DuckDBEngine(project.settings.timezone)) as engine:
        for one in (one for one in made if one.column == column and one.ends_after is None):
            by_value = replace(one, rows=(), lasting=())
            erased = ErasedRows.on_record(state.stand_in_key(), source.source.stored_columns, [by_value], sys.maxsize)
            matches = erased.condition(
                lambda _: _typed(source, column, value), lambda _, kind: _typed(source, column, value, kind)
            )
            if engine.row(sql("select {c}", c=matches))[0]:
                return one
    return None


def last_delivery(source: Bronze, state: State) -> int:
    return max((delivery.id for delivery in state.deliveries.of(source.name.name)), default=0)


def find(source: Bronze, column: str, value: str, project: Project, state: State) -> Found:
    with closing(DuckDBEngine(project.settings.timezone, project.warehouse.cache)) as engine:
        engine.attach_storage(project.warehouse.folder.connect)
        return _Finder(source, project, state, engine).find(column, value)


@dataclass(frozen=True)
class _Finder:
    source: Bronze
    project: Project
    state: State
    engine: DuckDBEngine

    def find(self, column: str, value: str) -> Found:
        settings = self.source.source
        columns, key = settings.stored_columns, settings.key
        erased = matching(self.source, column, value, self.project, self.state)
        [hashed], has_it = erased.hashes[column,], erased.condition()
        bronze = self._rows(self.source.name, columns | {DELIVERY: "VARCHAR", DAY: "DATE"})
        served = self._rows(self.source.name.in_layer("silver"), columns)
        if versions := self._other_versions(erased, bronze, served) if key else []:
            erased = replace(erased, hashes={tuple(columns): versions, **erased.hashes})
        going = self.engine.materialize(where(bronze, erased.condition()))
        staying = without_keys(bronze, columns, going)
        same = sql("lower({c}) = lower({v})", c=trimmed(sql("cast({c} as varchar)", c=name(column))), v=value)
        personal, other = self._own_values(going, staying)
        records = self._distinct(erased.hash_of(key or list(columns)), going)
        return Found(
            Erased(
                column,
                hashed,
                tuple(versions),
                tuple(columns),
                last_delivery(self.source, self.state),
                self._emptied(going),
                lasting=tuple(self._lasting(erased, going, has_it, personal)),
                records=tuple(records[:MOST_RECORDS]),
                record_columns=key or tuple(columns),
                origin=settings.origin,
                row_types=tuple(columns.values()),
            ),
            keys=tuple(self._distinct(erased.hash_of(key), without_keys(going, key, staying)) if key else ()),
            first_day=self.engine.row(sql("select min({d}) from {r}", d=name(DAY), r=going))[0],
            personal=personal,
            other_values=other,
            served=self._count(where(served, erased.condition())),
            delivered=self._count(going),
            other_case=self._count(where(staying, same)),
            elsewhere=tuple(self._elsewhere(erased, staying)) if erased.is_distinctive else (),
        )

    def _other_versions(self, erased: ErasedRows, bronze: Sql, served: Sql) -> list[str]:
        """Of the records that have the value, less those of a record that has been handed on since."""
        key, matches, of_row = self.source.source.key, erased.condition(), erased.hash_of(list(erased.columns))
        matching = self.engine.materialize(where(bronze, matches))
        records = without_keys(matching, key, where(with_keys(served, key, matching), sql("not ({m})", m=matches)))
        loads = [load.content for load in self._served(self.source.name).provenance.bronze.loads]
        taken_in = self._served(self.source.name.in_layer("silver")).provenance.silver.taken_in
        rank = sql("list_position([{loads}], {d})", loads=join(loads or [""]), d=name(DELIVERY))
        query = sql(
            "select {of_row}, bool_or(not {taken} and dq_rank > dq_last) from (select *, {m} as dq_matches,"
            " {rank} as dq_rank, max(case when {m} then {rank} end) over (partition by {k}) as dq_last from {versions})"
            " where not dq_matches group by 1",
            of_row=of_row,
            taken=one_of(name(DELIVERY), taken_in),
            m=matches,
            rank=rank,
            k=names(key),
            versions=with_keys(bronze, key, records),
        )
        return sorted(hashed for hashed, is_handed_on in self.engine.rows(query) if not is_handed_on)

    def _lasting(self, erased: ErasedRows, going: Sql, has_it: Sql, personal: Collection[str]) -> list[str]:
        """The versions that can only be the person's. Any other may come again as news: a ticket handed back."""
        settings, versions = self.source.source, where(going, sql("not ({m})", m=has_it))
        texts = [name(column) for column, kind in settings.stored_columns.items() if kind == "VARCHAR"]
        if not settings.latest_by:  # With it, an equal row is as old as the erased one.
            if not is_about_people(self.source.name.name):
                beside_it = {text for column in texts for text in self._distinct(column, where(going, has_it))}
                personal = beside_it.intersection(personal)
            versions = where(versions, any_of(one_of(column, sorted(personal)) for column in texts))
        return self._distinct(erased.hash_of(list(erased.columns)), versions)

    def _emptied(self, going: Sql) -> tuple[tuple[str, date], ...]:
        days = {load.content: load.stats.days for load in self._served(self.source.name).provenance.bronze.loads}
        counts = self.engine.rows(sql("select {c}, count(*) from {r} group by all", c=names([DELIVERY, DAY]), r=going))
        return tuple(sorted((content, day) for content, day, rows in counts if days[content].get(day) == rows))

    def _own_values(self, going: Sql, staying: Sql) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The texts that no other row has in their column: those that are personal, and the rest."""
        settings, personal, other = self.source.source, set[str](), set[str]()
        for column in (column for column, kind in settings.stored_columns.items() if kind == "VARCHAR"):
            query = "select {c} from {going} where length({c}) >= {n} except select {c} from {staying} limit {most}"
            found = self.engine.rows(
                sql(query, c=name(column), going=going, staying=staying, n=SHORTEST, most=MOST_VALUES)
            )
            names_a_person = settings.columns[column].sensitive or by_name(
                column, self.source.name.name, settings.columns
            )
            for (text,) in found:
                (personal if names_a_person or "@" in text else other).add(text)
        return tuple(sorted(personal)), tuple(sorted(other))

    def _served(self, table: TableName) -> Version:
        return self.state.versions.latest(table)

    def _elsewhere(self, erased: ErasedRows, staying: Sql) -> Iterator[tuple[str, int]]:
        for source in self.project.sources:
            columns = {c: kind for c, kind in source.source.stored_columns.items() if kind in ("VARCHAR", "BIGINT")}
            if columns:
                rows = staying if source is self.source else self._rows(source.name, columns)
                counts = join(sql("count_if({m})", m=erased.mentioned_in(name(column))) for column in columns)
                found = self.engine.row(sql("select {counts} from {r}", counts=counts, r=rows))
                silver = source.name.in_layer("silver")
                yield from ((f"{silver}.{column}", n) for column, n in zip(columns, found, strict=True) if n)

    def _rows(self, table: TableName, columns: Columns) -> Sql:
        """With its quarantine."""
        snapshots, locate = self._served(table).snapshots, self.project.warehouse.locate
        parts = {table: snapshots.rows, table.in_layer("quarantine"): snapshots.quarantined}
        relations = [
            conform(ParquetRelation(self.engine, locate(of), part).all(), part.columns, columns)
            for of, part in parts.items()
            if part and part.files
        ]
        return union([empty(columns), *relations], columns)

    def _distinct(self, value: Sql, rows: Sql) -> list[str]:
        return sorted(one for (one,) in self.engine.rows(sql("select distinct {v} from {r}", v=value, r=rows)) if one)

    def _count(self, rows: Sql) -> int:
        return int(self.engine.row(sql("select count(*) from {r}", r=rows))[0])
