"""Compare two versions of a table, however large, row by row."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dq_assets.core.sql import Sql, any_of, join, name, names, same, sql
from dq_assets.ingest.numbers import scale_of
from dq_assets.pipeline.builders.staged import differing
from dq_assets.relations.keys import repeated
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.testkit.rows import Row
from dq_assets.testkit.values import FLOATS, ROUNDING, is_number


@dataclass(frozen=True)
class RowChange:
    before: Row | None
    after: Row | None
    columns: tuple[str, ...] = ()
    """Those that differ, if the row is on both sides."""


@dataclass(frozen=True)
class RowDiff:
    added: int = 0
    removed: int = 0
    changed: int = 0
    by_column: dict[str, int] = field(default_factory=dict)
    """In how many rows each column changed."""
    in_common: Row = field(default_factory=dict)
    """The values that all of those rows share."""
    listed: tuple[RowChange, ...] = ()

    @property
    def rows(self) -> int:
        return self.added + self.removed + self.changed


def repeated_keys(rows: ParquetRelation, key: Sequence[str]) -> int | None:
    if not key or not rows.has(key):
        return None
    return int(rows.engine.row(sql("select count(*) from {r}", r=repeated(rows.all(), key)))[0])


def compare(before: ParquetRelation, after: ParquetRelation, key: Sequence[str], most: int) -> RowDiff:
    """On the columns that both have. `key` is unique on both sides; with none, a changed row is removed and added."""
    slices = before.snapshot.slices.keys() | after.snapshot.slices.keys()
    if before.snapshot.same_shape(after.snapshot):
        slices = differing(before, after, slices)
    pairs = _Pairs(before, after, slices, {column.lower() for column in key})
    return pairs.compare(most) if slices else RowDiff()


class _Pairs:
    def __init__(self, before: ParquetRelation, after: ParquetRelation, slices: set[str], key: set[str]) -> None:
        self.engine = after.engine
        theirs = {column.lower(): kind for column, kind in before.columns.items()}
        self.kinds = {c: _common(kind, theirs[c.lower()]) for c, kind in after.columns.items() if c.lower() in theirs}
        self.key = [column for column in self.kinds if column.lower() in key]
        self.values = [column for column in self.kinds if self.key and column not in self.key]
        self.differs = [self._differs(column) for column in self.values]
        self.relation = sql(
            "{a} as a full join {b} as b on {same} where a.dq_nth is null or b.dq_nth is null or {differs}",
            a=self._side(before.of_slices(slices)),
            b=self._side(after.of_slices(slices)),
            same=same([*(self.key or self.kinds), "dq_nth"], "a", "b"),
            differs=any_of(self.differs),
        )

    def compare(self, most: int) -> RowDiff:
        texts = [column for column, kind in self.kinds.items() if kind in ("VARCHAR", "DATE")]
        counts = [Sql("true"), Sql("a.dq_nth is null"), Sql("b.dq_nth is null")]
        counts += [sql("a.dq_nth = b.dq_nth and {d}", d=differs) for differs in self.differs]
        shared = "case when min({v}) = max({v}) and count({v}) = count(*) then min({v}) end"
        measures = [sql("count(*) filter ({c})", c=c) for c in counts] + [sql(shared, v=_either(c)) for c in texts]
        found = self.engine.row(sql("select {m} from {r}", m=join(measures), r=self.relation))
        rows, added, removed, *by_column = found[: len(counts)]
        return RowDiff(
            added,
            removed,
            rows - added - removed,
            {column: n for column, n in zip(self.values, by_column, strict=True) if n},
            {column: value for column, value in zip(texts, found[len(counts) :], strict=True) if value is not None},
            self._listed(most) if rows and most else (),
        )

    def _listed(self, most: int) -> tuple[RowChange, ...]:
        order = join([*map(_either, self.key or self.kinds), Sql("a.dq_nth")])
        chosen = join([Sql("a.*"), Sql("b.*"), *self.differs])
        query = sql("select {c} from {r} order by {o} limit {n}", c=chosen, r=self.relation, o=order, n=most)
        width, changes = len(self.kinds) + 1, []
        for row in self.engine.rows(query):
            before, after = (
                dict(zip(self.kinds, side, strict=False)) if side[-1] else None
                for side in (row[:width], row[width : 2 * width])
            )
            columns = (column for column, differs in zip(self.values, row[2 * width :], strict=True) if differs)
            changes.append(RowChange(before, after, tuple(columns) if before and after else ()))
        return tuple(changes)

    def _side(self, rows: Sql) -> Sql:
        """`dq_nth` numbers the copies of a row, so that rows with no key pair off one to one."""
        columns = []
        for column, kind in self.kinds.items():
            value = sql("cast({c} as {t})", c=name(column), t=Sql(kind))
            if kind in FLOATS and not self.key:
                value = sql("cast(format('{{:.10g}}', {v}) as double)", v=value)
            columns.append(sql("{v} as {c}", v=value, c=name(column)))
        nth = sql("row_number() over (partition by {c})", c=names(self.kinds)) if self.kinds and not self.key else 1
        typed = sql("(select {c} from {r})", c=join(columns or [1]), r=rows)
        return sql(
            "(select {c} from {typed})", c=join([*map(name, self.kinds), sql("{n} as dq_nth", n=nth)]), typed=typed
        )

    def _differs(self, column: str) -> Sql:
        """The sum of floats depends on the order in which threads finish."""
        condition = "a.{c} is distinct from b.{c}"
        if self.kinds[column] in FLOATS:
            condition += " and not coalesce(abs(a.{c} - b.{c}) <= {r} * abs(a.{c}) and isfinite(a.{c}), false)"
        return sql(f"({condition})", c=name(column), r=ROUNDING)


def _either(column: str) -> Sql:
    return sql("coalesce(b.{c}, a.{c})", c=name(column))


def _common(one: str, other: str) -> str:
    if one == other:
        return one
    if not is_number(one) or not is_number(other):
        return "VARCHAR"
    return "DOUBLE" if one in FLOATS or other in FLOATS else f"DECIMAL(38,{max(scale_of(one), scale_of(other))})"
