"""For each table that a change touches: its figures before and after, and the rows that differ."""

from dataclasses import dataclass, field, replace
from decimal import Decimal

from dq_assets.core.names import TableName
from dq_assets.core.quoting import Quoting
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.queries import Columns
from dq_assets.pipeline.privacy import Privacy
from dq_assets.pipeline.run_context import Run
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.storage.snapshot import Snapshot
from dq_assets.testkit.comparison import RowDiff, compare, repeated_keys
from dq_assets.testkit.diff.building import Builds
from dq_assets.testkit.rows import Row
from dq_assets.testkit.values import is_number


@dataclass(frozen=True)
class Figures:
    rows: int
    repeated_keys: int | None
    """None if it has no key."""
    totals: dict[str, int | float | Decimal | None]
    columns: Columns


@dataclass(frozen=True)
class TableDiff:
    table: TableName
    why: str
    """edited, downstream, new or deleted."""
    key: tuple[str, ...] = ()
    before: Figures | None = None
    after: Figures | None = None
    rows: RowDiff = field(default_factory=RowDiff)
    error: str = ""

    @property
    def column_changes(self) -> list[str]:
        if not self.before or not self.after:
            return []
        old, new = self.before.columns, self.after.columns
        return [
            *(f"{column} is new" for column in new if column not in old),
            *(f"{column} is gone" for column in old if column not in new),
            *(f"{c} was {old[c].lower()} and is {new[c].lower()}" for c in new if old.get(c, new[c]) != new[c]),
        ]

    @property
    def differs(self) -> bool:
        return bool(self.rows.rows or self.column_changes or not self.before or not self.after)


def table_diff(builds: Builds, table: TableName, ref: str, most: int) -> TableDiff:
    runs = builds.before, builds.after
    was, stays = (table in run.project.tables for run in runs)
    why = "new" if not was else "deleted" if not stays else "edited" if table in builds.edited else "downstream"
    for run, where in ((builds.after, "in the working tree"), (builds.before, f"at {ref}")):
        if (result := run.results.get(table)) and not result.status.ok:
            cause = run.results[result.causes[0]] if result.causes and result.causes[0].traits.is_raw else result
            return TableDiff(table, why, error=f"it cannot be built {where}: {cause.message}")
    builds.after.listener.working(table, "comparing")
    having_it = builds.after if stays else builds.before
    key = having_it.project.tables[table].key
    old, new = (_contents(run, table, having_it) for run in runs)
    before, after = _figures(old, key) if was else None, _figures(new, key) if stays else None
    is_key = all(side.repeated_keys == 0 for side in (before, after) if side)
    rules = Privacy(having_it.project.tables[table], having_it).quoting()
    return TableDiff(table, why, key, before, after, _discreet(compare(old, new, key if is_key else (), most), rules))


def _discreet(rows: RowDiff, rules: Quoting) -> RowDiff:
    """A diff is posted on pull requests, and kept in the logs of CI."""

    def shown(row: Row) -> Row:
        return {column: rules.stand_in(v) if rules.hides(column, v) else v for column, v in row.items()}

    listed = (replace(c, before=c.before and shown(c.before), after=c.after and shown(c.after)) for c in rows.listed)
    return replace(rows, in_common=shown(rows.in_common), listed=tuple(listed))


def _contents(run: Run, table: TableName, having_it: Run) -> ParquetRelation:
    if table in run.project.tables:
        return run.relation(table, run.served(table).snapshots.rows)
    other = having_it.served(table).snapshots.rows
    return run.relation(table, Snapshot(other.columns, other.sliced_by))


def _figures(rows: ParquetRelation, key: tuple[str, ...]) -> Figures:
    amounts = [c for c, kind in rows.columns.items() if is_number(kind) and c.lower() not in map(str.lower, key)]
    amounts = [column for column in amounts if not f"_{column}".lower().endswith("_id")]
    sums = join([Sql("count(*)"), *(sql("sum({c})", c=name(column)) for column in amounts)])
    count, *totals = rows.engine.row(sql("select {sums} from {r}", sums=sums, r=rows.all()))
    return Figures(count, repeated_keys(rows, key), dict(zip(amounts, totals, strict=True)), rows.columns)
