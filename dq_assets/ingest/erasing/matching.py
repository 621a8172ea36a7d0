"""Which rows are erased. They are known by keyed hashes, so that the record need not hold what it keeps out."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from dq_assets.core.decisions import Erased
from dq_assets.core.errors import BuildError
from dq_assets.core.sql import Sql, any_of, join, name, one_of, sql
from dq_assets.engines.queries import Columns
from dq_assets.engines.types import TIMESTAMP
from dq_assets.ingest.values import trimmed

ValueOf = Callable[[str], Sql]
"""An expression for each column of the source, with the column's type."""


@dataclass(frozen=True)
class ErasedRows:
    secret: str
    columns: Columns
    hashes: Mapping[tuple[str, ...], Collection[str]] = field(default_factory=dict)
    """A row is erased if the hash of any of these lists of its columns is among those given."""
    text: str = ""
    """The value itself. This and the fields below are known only while it is being erased."""
    keys: Mapping[tuple[str, ...], Collection[str]] = field(default_factory=dict)
    """As `hashes`, for the keys that are left with no version."""
    personal: Collection[str] = ()
    """The names, addresses and the like that only the erased rows have."""
    records: Mapping[tuple[str, ...], Collection[str]] = field(default_factory=dict)
    """As `hashes`, for the records that the erasures found."""
    retyped: Sequence["ErasedRows"] = ()
    """Erasures that were made when a column had another type, each with the `columns` of that time."""

    @classmethod
    def on_record(cls, secret: bytes, columns: Columns, erasures: Iterable[Erased], delivery: int = 0) -> Self:
        hashes: dict[tuple[str, ...], set[str]] = {}
        records: dict[tuple[str, ...], set[str]] = {}
        by_types: dict[tuple[tuple[str, str], ...], list[Erased]] = {}
        for one in (one for one in erasures if one.applies_to(delivery)):
            if one.column not in columns:
                raise BuildError(
                    f"an erasure keeps rows out by the column {one.column}, which the source no longer has. Put it"
                    " back, with `optional: true` if files may lack it. If it was renamed, list it in `from`"
                )
            hashes.setdefault((one.column,), set()).add(one.value)
            rows = one.rows if delivery <= (one.last_delivery or delivery) else one.lasting
            if rows and columns.keys() >= set(one.row_columns):
                hashes.setdefault(one.row_columns, set()).update(rows)
            if one.records and columns.keys() >= set(one.record_columns):
                records.setdefault(one.record_columns, set()).update(one.records)
            types_then = dict(zip(one.row_columns, one.row_types, strict=False))
            columns_then = {column: types_then.get(column, kind) for column, kind in columns.items()}
            if columns_then != columns:
                by_types.setdefault(tuple(columns_then.items()), []).append(one)
        retyped = [cls.on_record(secret, dict(types), made_then, delivery) for types, made_then in by_types.items()]
        return cls(secret.decode(), columns, hashes, records=records, retyped=retyped)

    def is_new(self, value_of: ValueOf) -> Sql:
        """True of an erased row that is of no record that an erasure found. While one is under way, none is."""
        if self.text:
            return Sql("false")
        retyped = [replace(then, hashes=then.records) for then in self.retyped]
        known = replace(self, hashes=self.records, retyped=retyped).condition(value_of)
        return sql("({erased}) and not ({known})", erased=self.condition(value_of), known=known)

    def with_keys(self) -> Self:
        both = {of: {*self.hashes.get(of, ()), *self.keys.get(of, ())} for of in (*self.hashes, *self.keys)}
        return replace(self, hashes=both)

    def hash_of(self, columns: Sequence[str], value_of: ValueOf = name) -> Sql:
        values = join(_spelled(value_of(column), self.columns[column]) for column in columns)
        return sql("left(sha256({secret} || to_json([{values}])), 32)", secret=self.secret, values=values)

    def condition(self, value_of: ValueOf = name) -> Sql:
        today = (one_of(self.hash_of(columns, value_of), sorted(found)) for columns, found in self.hashes.items())
        return any_of([*today, *(then.condition(partial(self._as_it_was, then, value_of)) for then in self.retyped)])

    def _as_it_was(self, then: "ErasedRows", value_of: ValueOf, column: str) -> Sql:
        """A cast would round 7.4 to 7, and so make it somebody else."""
        value, kind = value_of(column), then.columns[column]
        if kind == self.columns[column] or not kind.startswith(("BIGINT", "DECIMAL")):
            return value
        is_kept = "try_cast(try_cast({v} as {t}) as double) = try_cast({v} as double)"
        return sql("case when {kept} then {v} end", kept=sql(is_kept, v=value, t=Sql(kind)), v=value)

    @property
    def is_distinctive(self) -> bool:
        """Wherever the value stands, it is about the same person. `7`, `1042` or `gold` would not be."""
        if self.text.isdigit():
            return len(self.text) >= 9
        return len(self.text) >= 6 and not self.text.isalpha()

    @property
    def pattern(self) -> str:
        """For Python and for DuckDB. Its groups are what stands before the value, and after it."""
        value = "".join(f"\\{c}" if c.isascii() and not c.isalnum() else c for c in self.text)
        if re.search(r"\S@\S", self.text):
            return rf"(?i)(^|[^\w.+-]){value}([^\w.@-]|\.(?:\W|$)|$)"
        return rf"(^|\W){value}(\W|$)"

    def mentioned_in(self, cell: Sql) -> Sql:
        if not self.is_distinctive:
            return Sql("false")
        return sql("coalesce(regexp_matches(cast({c} as varchar), {p}), false)", c=cell, p=self.pattern)


def _spelled(value: Sql, kind: str) -> Sql:
    """Spaces around a text make no difference, nor does the letter case of an email address."""
    if kind == "VARCHAR":
        return sql(
            "case when contains({t}, '@') then lower({t}) else {t} end", t=trimmed(sql("cast({v} as varchar)", v=value))
        )
    typed = sql("try_cast({v} as {t})", v=value, t=Sql(kind))
    return sql("cast(epoch_us({v}) as varchar)" if kind == TIMESTAMP else "cast({v} as varchar)", v=typed)
