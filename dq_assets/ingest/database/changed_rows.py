"""Which rows of a pull are new. Pulls overlap, so that late updates are seen, and deliveries must not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import duckdb

from dq_assets.core.settings import fingerprint
from dq_assets.core.sql import Sql, join, name, sql, where
from dq_assets.engines.duck_calls import PARQUET_OPTIONS, parquet
from dq_assets.ingest.cells import cell
from dq_assets.ingest.database.window import Window
from dq_assets.ingest.headers import Names
from dq_assets.project.source import SourceSettings

Cells = Mapping[str, Sql]
"""An expression for each column of the contract that some rows have."""

# As with a file, a key's rows come together, so that two which cannot be ordered are found out.
_CHANGED_KEYS = """
with earlier as (from had qualify pull = max(pull) over (partition by identity)),
changed as (select identity from pulled anti join earlier using (compared))
select pulled.* exclude (identity, compared) from pulled semi join changed using (identity)"""
_MORE_THAN_BEFORE = """
with earlier as (select compared, count(*) as times from had group by compared),
counted as (select *, row_number() over (partition by compared) as time from pulled)
select counted.* exclude (identity, compared) from counted left join earlier using (compared)
where time > coalesce(times, 0)"""
_NEWS = Sql("news")


@dataclass(frozen=True)
class ChangedRows:
    """Rows are compared on the contract's columns: a change to any other is no news."""

    db: duckdb.DuckDBPyConnection
    source: SourceSettings
    headers: Sequence[str]
    rows: int = 0
    reach: float | None = None
    digest: str = ""
    earlier: Sequence[Path] = ()
    relation: Sql = _NEWS

    @classmethod
    def find(
        cls, db: duckdb.DuckDBPyConnection, source: SourceSettings, window: Window, earlier: Sequence[Path]
    ) -> "ChangedRows":
        """`earlier` are the pulls that may hold rows of the window, oldest first."""
        unmeasured = cls(db, source, window.headers)
        if earlier:
            db.execute(sql("create table news as {new}", new=unmeasured._new(window.rows, earlier)))
        else:
            db.execute(sql("create view news as select * from {window}", window=window.rows))
        # Another DuckDB may hash otherwise, and then a snapshot that has not changed is delivered once more.
        measure = (
            "select count(*), case when count(position) = count(*) then max(position) end,"
            " sum(hash(hash({row}))) from news"
        )
        row = join([unmeasured._cells[column] for column in sorted(unmeasured._cells)] or [None])
        [(rows, reach, total)] = db.execute(sql(measure, row=row)).fetchall()
        return cls(
            db, source, window.headers, rows, reach, fingerprint(sorted(unmeasured._cells), rows, total), earlier
        )

    def before(self, position: float) -> "ChangedRows":
        """Those whose cursor is before this position."""
        relation = where(self.relation, sql("position < {p}", p=position))
        [(rows,)] = self.db.execute(sql("select count(*) from {r}", r=relation)).fetchall()
        return replace(self, rows=rows, relation=relation)

    def may_restate(self) -> bool:
        """True if an appended source may have had some of these records, with other values. They would count twice."""
        if self.source.load_traits.merges_keys or not self.earlier:
            return False
        if self.source.key:
            query = "select 1 from pulled where identity in (from ({new})) and identity in (select identity from had)"
        else:  # With no key, the only sign of an edited row is that its earlier form has gone.
            query = "select 1 from had anti join pulled using (compared)"
        new = sql("select {k} from {r}", k=_text(self._cells, self.source.key), r=self.relation)
        return bool(self.db.execute(sql(f"{query} limit 1", new=new)).fetchall())

    def write(self, file: Path, path: str) -> None:
        """With its path inside, since a row that returns to an earlier value must not pass for bytes seen before."""
        columns = join(sql("{c} as {h}", c=cell(at), h=name(header)) for at, header in enumerate(self.headers))
        query = "copy (select {columns} from {rows}) to {file} ({options}, kv_metadata {{pull: {path}}})"
        self.db.execute(
            sql(query, columns=columns, rows=self.relation, file=str(file), options=PARQUET_OPTIONS, path=path)
        )

    def _new(self, window: Sql, earlier: Sequence[Path]) -> Sql:
        merge, files = self.source.load_traits.merges_keys, [parquet([str(file)]) for file in earlier]
        theirs = [self._bound({header: name(header) for header in self.db.sql(f"from {f}").columns}) for f in files]
        # An appended row must not come again just because it has gained a column.
        compared = [column for column in self._cells if merge or all(column in cells for cells in theirs)]

        def described(cells: Cells) -> Sql:
            return sql("{k} as identity, {c} as compared", k=_text(cells, self.source.key), c=_text(cells, compared))

        before = (
            sql("select {n} as pull, {described} from {file}", n=n, described=described(cells), file=file)
            for n, (cells, file) in enumerate(zip(theirs, files, strict=True))
        )
        self.db.execute(sql("create view pulled as select *, {d} from {w}", d=described(self._cells), w=window))
        self.db.execute(sql("create view had as {before}", before=join(before, " union all ")))
        return Sql(_CHANGED_KEYS if merge else _MORE_THAN_BEFORE)

    @cached_property
    def _cells(self) -> Cells:
        return self._bound({header: cell(at) for at, header in enumerate(self.headers)})

    def _bound(self, by_header: Mapping[str, Sql]) -> Cells:
        names = Names(self.source.contract)
        return {column: cell for header, cell in by_header.items() if (column := names.column(header))}


def _text(cells: Cells, columns: Sequence[str] | Cells) -> Sql:
    listed = join(cells.get(column) for column in sorted(columns))
    return sql("cast(to_json(cast([{listed}] as varchar[])) as varchar)", listed=listed)
