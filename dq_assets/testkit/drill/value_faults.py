"""Sixteen common faults in a day's rows, as SQL. `dq drill` and the detection benchmark plant the same ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypeVar

from dq_assets.checks.kinds.profile.measuring import IDENTIFIER, ProfileColumns
from dq_assets.core import phrases
from dq_assets.core.sql import Sql, join, literal, name, names, sql, union, where
from dq_assets.engines.queries import QueryRunner
from dq_assets.engines.spark.translation.kinds import INTEGERS
from dq_assets.engines.types import TIMESTAMP

Plant = Callable[[Sql], Sql]
Option = TypeVar("Option")
MOST_SEGMENTS = 50


@dataclass(frozen=True)
class ValueFault:
    name: str
    description: str
    plant: Plant
    column: str = ""


@dataclass(frozen=True)
class ValueFaults:
    """Those that can befall a table. Each leaves the rows of its type, so that the contract lets them through."""

    layout: ProfileColumns
    segments: Sequence[tuple[str, object]]
    yesterday: Plant | None
    """Gives the rows of the day before, under today's date."""
    choice: int = 0
    """Which of the columns or segments that a fault could strike it does."""

    def __iter__(self) -> Iterator[ValueFault]:
        yield from self._of_rows()
        yield from self._of_amounts()
        yield from self._of_columns()
        yield from self._of_categories()

    def _of_rows(self) -> Iterator[ValueFault]:
        layout, time = self.layout, self.layout.event_time
        timed = time is not None and layout.columns[time] == TIMESTAMP
        for share in (50, 80) if time and timed else ():
            kept = sql(
                "percent_rank() over (partition by {day} order by {t}) < {n} / 100",
                day=self._day,
                t=name(time or ""),
                n=share,
            )
            yield ValueFault(f"cut_at_{share}", f"a file cut off at {share}%", partial(_qualified, kept))
        yield ValueFault("half_file", "half a file", partial(_qualified, self._every_other))
        if segment := self._chosen(self.segments):
            without = sql("{c} is distinct from {v}", c=name(segment[0]), v=segment[1])
            yield ValueFault(
                "lost_segment",
                f"no rows for {phrases.segment([segment[0]], [segment[1]])}",
                lambda rows: where(rows, without),
                segment[0],
            )
        if (new_keys := self._new_keys()) is not None:
            yield ValueFault(
                "doubled_rows",
                "every row twice, under new keys",
                lambda rows: union([rows, _with(new_keys, rows)], layout.columns),
            )
            if yesterday := self.yesterday:
                yield ValueFault(
                    "yesterday_again", "yesterday's rows, dated today", lambda rows: _with(new_keys, yesterday(rows))
                )
        if time and timed:
            later = "date_trunc('day', {t}) + to_seconds((epoch({t} - date_trunc('day', {t})) + 5 * 3600) % 86400)"
            yield ValueFault("shifted_times", "times five hours late", partial(_with, {time: sql(later, t=name(time))}))

    def _of_amounts(self) -> Iterator[ValueFault]:
        money_first = sorted(self.layout.amounts, key=lambda column: self.layout.columns[column] in INTEGERS)
        if not (column := self._chosen(money_first)):
            return
        amount = name(column)
        yield ValueFault(
            "amounts_times_100", f"{column} times 100", partial(_with, {column: sql("{a} * 100", a=amount)}), column
        )
        if segment := self._chosen(self.segments):
            scaled = sql("if({c} = {v}, {a} * 100, {a})", c=name(segment[0]), v=segment[1], a=amount)
            yield ValueFault(
                "segment_times_100", f"{column} times 100 in one segment", partial(_with, {column: scaled}), column
            )
        yield ValueFault(
            "flipped_sign", f"{column} with its sign flipped", partial(_with, {column: sql("-{a}", a=amount)}), column
        )

    def _of_columns(self) -> Iterator[ValueFault]:
        layout = self.layout
        values = [c for c in (*layout.amounts, *layout.texts) if not layout.is_key(c)]
        if column := self._chosen(values):
            half = sql("if({other}, {c}, null)", other=self._every_other, c=name(column))
            yield ValueFault("half_null", f"{column} NULL in half the rows", partial(_with, {column: half}), column)
            blank = literal("" if column in layout.texts else 0)
            yield ValueFault("blanked_column", f"{column} blank or zero", partial(_with, {column: blank}), column)
        pairs = [(a, b) for a, b in pairwise(values) if layout.columns[a] == layout.columns[b]]
        if pair := self._chosen(pairs):
            yield ValueFault(
                "swapped_columns",
                f"{pair[0]} and {pair[1]} swapped",
                partial(_with, {pair[0]: name(pair[1]), pair[1]: name(pair[0])}),
                pair[0],
            )
        identifiers = [c for c in layout.texts if layout.is_key(c) or IDENTIFIER.search(c)]
        if column := self._chosen(identifiers):
            yield ValueFault(
                "padded_identifiers",
                f"{column} padded with zeros",
                partial(_with, {column: sql("'000' || {c}", c=name(column))}),
                column,
            )

    def _of_categories(self) -> Iterator[ValueFault]:
        if not (segment := self._chosen(self.segments)):
            return
        column, value = name(segment[0]), segment[1]
        renamed = sql("if({c} = {v}, reverse({c}), {c})", c=column, v=value)
        yield ValueFault(
            "renamed_category", f"one value of {segment[0]} renamed", partial(_with, {segment[0]: renamed}), segment[0]
        )
        other_case = sql("if({c} = upper({c}), lower({c}), upper({c}))", c=column)
        yield ValueFault(
            "changed_case", f"{segment[0]} in another case", partial(_with, {segment[0]: other_case}), segment[0]
        )

    def _new_keys(self) -> dict[str, Sql] | None:
        """None for a key that is made of ordinary values."""
        if not self.layout.key:
            return {}
        column, *others = self.layout.key
        if others or self.layout.columns[column] not in ("VARCHAR", "BIGINT"):
            return None
        return {column: sql("{c} || '9'" if column in self.layout.texts else "{c} + 1000000000000", c=name(column))}

    def _chosen(self, options: Sequence[Option]) -> Option | None:
        return options[self.choice % len(options)] if options else None

    @property
    def _day(self) -> Sql:
        return sql("cast({t} as date)", t=name(self.layout.event_time) if self.layout.event_time else None)

    @property
    def _every_other(self) -> Sql:
        return sql("row_number() over (order by hash({c})) % 2 = 0", c=names(self.layout.columns))


def segments_of(engine: QueryRunner, rows: Sql, columns: Iterable[str]) -> list[tuple[str, object]]:
    """The values with a twentieth of the rows or more, smallest first, of the column that has the fewest."""
    found = []
    for column in columns:
        query = "select {c}, count(*) from {r} where {c} is not null group by 1 order by 2, 1 limit {n}"
        counts = engine.rows(sql(query, c=name(column), r=rows, n=MOST_SEGMENTS + 1))
        if 1 < len(counts) <= MOST_SEGMENTS:
            total = sum(n for _, n in counts)
            found.append((len(counts), column, [v for v, n in counts if 20 * n >= total] or [counts[-1][0]]))
    _, column, values = min(found, key=lambda one: one[0], default=(0, "", []))
    return [(column, value) for value in values]


def _with(changes: Mapping[str, Sql], rows: Sql) -> Sql:
    replaced = join(sql("{e} as {c}", e=value, c=name(column)) for column, value in changes.items())
    return sql("(select * replace ({changes}) from {r})", changes=replaced, r=rows) if changes else rows


def _qualified(condition: Sql, rows: Sql) -> Sql:
    return sql("(select * from {r} qualify {c})", r=rows, c=condition)
