"""Look for columns that tell a file's rows apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

from dq_assets.core import column_names
from dq_assets.core.column_names import words
from dq_assets.core.sql import Sql, join, name, names, sql
from dq_assets.engines.base import Engine
from dq_assets.scaffold.feeds import FILE

MOST_COLUMNS, MOST_CANDIDATES, MOST_TRIED = 4, 9, 6
SAMPLE_ROWS = 100_000
SOME_CHANCES = 9
ENOUGH_ROWS = 30
"""With fewer, any column may be unique by chance."""


@dataclass(frozen=True)
class Key:
    columns: tuple[str, ...]
    nullable: tuple[str, ...]
    repeated_in: tuple[int, ...]
    """The files within which it is not unique."""


def repeats(engine: Engine, rows: Sql, columns: Sequence[str]) -> dict[int, int]:
    """For each file that has any, how many of its rows repeat another in these columns."""
    query = "select {f}, count(*) - count(distinct hash({c})) as n from {r} group by 1 having n > 0 order by 1"
    return dict(engine.rows(sql(query, f=FILE, c=names(columns), r=rows)))


def find_key(engine: Engine, rows: Sql, types: Mapping[str, str], sizes: Mapping[int, int]) -> Key | None:
    """One that holds within every file or, failing that, within nine in ten. `sizes` is each file's row count."""
    files = sorted(sizes)
    chosen = {files[0], files[len(files) // 2], files[-1], max(files, key=sizes.__getitem__)}
    parts = (
        sql("(select * from {r} where {f} = {n} limit {most})", r=rows, f=FILE, n=n, most=SAMPLE_ROWS) for n in chosen
    )
    sample = engine.materialize(sql("({q})", q=join(parts, " union all ")))
    candidates = _candidates(types, few_rows=max(sizes.values()) < ENOUGH_ROWS)
    # Each row after a file's first is a chance for a column to repeat. A wrong key would merge different records.
    chances = sum(sizes.values()) - len(sizes)
    if chances < SOME_CHANCES and (len(sizes) < 3 or chances < len(sizes)):
        candidates = [column for column in candidates if chances and _is_the_id(column, list(types))]
    elif chances < ENOUGH_ROWS - 1 and len(sizes) < 3:
        candidates = [column for column in candidates if column_names.IDENTIFIER(column)]
    if not candidates or repeats(engine, sample, candidates):
        return None
    nulls = engine.row(
        sql("select {c} from {r}", c=join(sql("bool_or({c} is null)", c=name(c)) for c in candidates), r=rows)
    )
    nullable = {column for column, has_null in zip(candidates, nulls, strict=True) if has_null}
    tried: list[Key] = []
    for columns in _unique_in(engine, sample, candidates):
        if set(columns) <= nullable or any(set(key.columns) <= set(columns) for key in tried):
            continue
        tried.append(Key(columns, tuple(c for c in columns if c in nullable), tuple(repeats(engine, rows, columns))))
        if not tried[-1].repeated_in or len(tried) == MOST_TRIED:
            break
    best = min(tried, key=lambda key: len(key.repeated_in), default=None)
    return best if best and len(best.repeated_in) * 10 <= len(files) else None


def _is_the_id(column: str, columns: Sequence[str]) -> bool:
    named = words(column)
    return named == ["id"] or (column == columns[0] and column_names.IDENTIFIER(column))


def _candidates(types: Mapping[str, str], few_rows: bool) -> list[str]:
    """Likeliest first. An amount or a count may be unique, but it identifies nothing."""
    first = next(iter(types))

    def could_identify(column: str, kind: str) -> bool:
        if column_names.REVISED(column) or kind not in ("text", "integer", "date", "timestamp"):
            return False
        if column_names.IDENTIFIER(column) or kind == "date":
            return True
        if column_names.MONEY(column):
            return False
        if kind == "integer":
            return column_names.PERIOD(column) or (column == first and not column_names.COUNT(column))
        return not column_names.PROSE(column) and (not few_rows or column in list(types)[:2])

    found = [column for column, kind in types.items() if could_identify(column, kind)]
    return sorted(found, key=lambda column: not column_names.IDENTIFIER(column))[:MOST_CANDIDATES]


def _unique_in(engine: Engine, sample: Sql, candidates: Sequence[str]) -> Iterator[tuple[str, ...]]:
    counts = join(sql("count(distinct {c}) + 1", c=name(column)) for column in candidates)
    query = "select count(*), {counts} from {r} group by {f} order by 1 desc limit 1"
    rows, *distinct = engine.row(sql(query, counts=counts, r=sample, f=FILE))
    variety = dict(zip(candidates, distinct, strict=True))
    for size in range(1, MOST_COLUMNS + 1):
        for columns in combinations(candidates, size):
            if prod(variety[column] for column in columns) >= rows and not repeats(engine, sample, columns):
                yield columns
