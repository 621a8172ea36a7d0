"""What an erasure would take: the rows that have the value, and the other versions of their records."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from dq_assets.core.decisions import Erased
from dq_assets.core.errors import UsageError
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, empty, join, literal, name, sql, union, where, with_keys, without_keys
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.engines.queries import Columns
from dq_assets.ingest.erasing.matching import ErasedRows
from dq_assets.ingest.values import Typing, trimmed
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.relations.stage import conform
from dq_assets.state.store import State


@dataclass(frozen=True)
class Found:
    erased: Erased
    keys: tuple[str, ...] = ()
    """The hash of each key that goes with all its versions."""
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


def _typed(source: Bronze, column: str, value: str) -> Sql:
    return Typing(literal(value), "VARCHAR", source.source.columns[column], source.source.contract).value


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
        erased = ErasedRows(self.state.stand_in_key().decode(), columns, text=value)
        typed = _typed(self.source, column, value)
        (hashed,) = self.engine.row(sql("select {h}", h=erased.hash_of([column], lambda _: typed)))
        erased = replace(erased, hashes={(column,): [hashed]})
        bronze, matches = self._rows(self.source.name, columns), erased.condition()
        served = self._rows(self.source.name.in_layer("silver"), columns)
        keys: list[str] = []
        versions: list[str] = []
        if key:
            # A record that no longer has the value, such as a ticket that was handed on, keeps its other versions.
            going = without_keys(where(bronze, matches), key, where(served, sql("not ({m})", m=matches)))
            going = self.engine.materialize(going)
            keys = self._distinct(erased.hash_of(key), going)
            others = where(with_keys(bronze, key, going), sql("not ({m})", m=matches))
            versions = self._distinct(erased.hash_of(list(columns)), others)
            erased = replace(erased, hashes={key: keys} | {(column,): [hashed, *(keys if key == (column,) else ())]})
        staying = where(bronze, sql("not ({e})", e=erased.condition()))
        same = sql("lower({c}) = lower({v})", c=trimmed(sql("cast({c} as varchar)", c=name(column))), v=value)
        return Found(
            Erased(column, hashed, tuple(versions), tuple(columns) if versions else ()),
            tuple(keys),
            served=self._count(where(served, erased.condition())),
            delivered=self._count(where(bronze, erased.condition())),
            other_case=self._count(where(staying, same)),
            elsewhere=tuple(self._elsewhere(erased, staying)) if erased.is_distinctive else (),
        )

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
        snapshots, locate = self.state.versions.latest(table).snapshots, self.project.warehouse.locate
        parts = {table: snapshots.rows, table.in_layer("quarantine"): snapshots.quarantined}
        relations = [
            conform(ParquetRelation(self.engine, locate(of), part).all(), part.columns, columns)
            for of, part in parts.items()
            if part and part.files
        ]
        return union([empty(columns), *relations], columns)

    def _distinct(self, value: Sql, rows: Sql) -> list[str]:
        return sorted(one for (one,) in self.engine.rows(sql("select distinct {v} from {r}", v=value, r=rows)))

    def _count(self, rows: Sql) -> int:
        return int(self.engine.row(sql("select count(*) from {r}", r=rows))[0])
