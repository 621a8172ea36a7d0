"""Which rows are erased. They are known by keyed hashes, so that the record need not hold what it keeps out."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from dq_assets.core.decisions import Erased
from dq_assets.core.errors import BuildError
from dq_assets.core.sql import Sql, any_of, join, name, one_of, sql
from dq_assets.engines.queries import Columns
from dq_assets.engines.types import TIMESTAMP, is_number
from dq_assets.ingest.values import trimmed

ValueOf = Callable[[str], Sql]
"""An expression for each column of the source, with the column's type."""
ReadAs = Callable[[str, str], Sql]
"""For a column and a type: what the file's cell would be if the column had that type."""

WIDEST_ID = 20
"""An id that was a text, and is now a number, is looked for with leading zeros up to this many digits."""
MOST_TELLTALES = 4
"""Each is looked for in every archived file."""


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
    is_later: bool = False
    """For one of `retyped`: the delivery came after the erasure, so its sender may have dropped leading zeros."""

    @classmethod
    def on_record(cls, secret: bytes, columns: Columns, erasures: Iterable[Erased], delivery: int = 0) -> Self:
        hashes: dict[tuple[str, ...], set[str]] = {}
        records: dict[tuple[str, ...], set[str]] = {}
        by_types: dict[tuple[tuple[tuple[str, str], ...], bool], list[Erased]] = {}
        for one in (one for one in erasures if one.applies_to(delivery)):
            if one.column not in columns:
                raise BuildError(
                    f"an erasure keeps rows out by the column {one.column}, which the source no longer has. Put it"
                    " back, with `optional: true` if files may lack it. If it was renamed, list it in `from`"
                )
            values = hashes.setdefault((one.column,), set())
            columns_then = {column: one.types.get(column, kind) for column, kind in columns.items()}
            if columns_then != columns:
                is_later = delivery > (one.last_delivery or 0)
                by_types.setdefault((tuple(columns_then.items()), is_later), []).append(one)
                continue
            values.add(one.value)
            rows = one.rows if delivery <= (one.last_delivery or delivery) else one.lasting
            if rows and columns.keys() >= set(one.row_columns):
                hashes.setdefault(one.row_columns, set()).update(rows)
            if one.records and columns.keys() >= set(one.record_columns):
                records.setdefault(one.record_columns, set()).update(one.records)
        retyped = [
            replace(cls.on_record(secret, dict(types), made_then, delivery), is_later=is_later)
            for (types, is_later), made_then in by_types.items()
        ]
        return cls(secret.decode(), columns, hashes, records=records, retyped=retyped)

    def is_new(self, value_of: ValueOf, read_as: ReadAs) -> Sql:
        """True of an erased row that is of no record that an erasure found. While one is under way, none is.

        A row that matches only with leading zeros counts as new, so that the owner hears of it.
        """
        if self.text:
            return Sql("false")
        retyped = [replace(then, hashes=then.records, is_later=False) for then in self.retyped]
        known = replace(self, hashes=self.records, retyped=retyped).condition(value_of, read_as)
        return sql("({erased}) and not ({known})", erased=self.condition(value_of, read_as), known=known)

    def with_keys(self) -> Self:
        both = {of: {*self.hashes.get(of, ()), *self.keys.get(of, ())} for of in (*self.hashes, *self.keys)}
        return replace(self, hashes=both)

    def hash_of(self, columns: Sequence[str], value_of: ValueOf = name) -> Sql:
        values = join(_spelled(value_of(column), self.columns[column]) for column in columns)
        return sql("left(sha256({secret} || to_json([{values}])), 32)", secret=self.secret, values=values)

    def condition(self, value_of: ValueOf = name, read_as: ReadAs | None = None) -> Sql:
        """SQL that is true of an erased row.

        A file needs `read_as`: if a column has had another type, its hashes are of what that type read.
        """
        ways = [one_of(self.hash_of(of, value_of), sorted(found)) for of, found in self.hashes.items()]
        for then in self.retyped:
            ways.append(then.condition(partial(then._as_it_was, read_as) if read_as else value_of))
            if then.is_later:
                ways += self._with_leading_zeros(then, value_of)
        return any_of(ways)

    def _as_it_was(self, read_as: ReadAs, column: str) -> Sql:
        return read_as(column, self.columns[column])

    def _with_leading_zeros(self, then: "ErasedRows", value_of: ValueOf) -> Iterator[Sql]:
        for (column, *others), found in then.hashes.items():
            if not others and then.columns[column] == "VARCHAR" and is_number(self.columns[column]):
                digits = sql("regexp_replace(cast({v} as varchar), {p}, '')", v=value_of(column), p=r"\.0*$")
                hashed = then.hash_of([column], lambda _: Sql("lpad(dq_digits, cast(dq_width as integer), '0')"))
                spellings = sql(
                    "list_transform([{digits}], lambda dq_digits:"
                    " list_transform(range(length(dq_digits), {widest} + 1), lambda dq_width: {hashed}))[1]",
                    digits=digits,
                    widest=WIDEST_ID,
                    hashed=hashed,
                )
                yield sql("coalesce(list_has_any({s}, [{found}]), false)", s=spellings, found=join(sorted(found)))

    @property
    def is_distinctive(self) -> bool:
        """Wherever the value stands, it is about the same person. `7`, `1042` or `gold` would not be."""
        if self.text.isdigit():
            return len(self.text) >= 9
        return len(self.text) >= 6 and not self.text.isalpha()

    @property
    def telltales(self) -> list[str]:
        """The texts that show a file to be about the person, wherever they stand in it."""
        texts = (self.text, *sorted(self.personal, key=lambda text: "@" not in text))
        return [text for text in dict.fromkeys(texts) if replace(self, text=text).is_distinctive][:MOST_TELLTALES]

    @property
    def pattern(self) -> str:
        """For Python and for DuckDB. Its groups are what stands before the value, and after it."""
        value = "".join(f"\\{c}" if c.isascii() and not c.isalnum() else c for c in self.text)
        if re.search(r"\S@\S", self.text):
            return rf"(?i)(^|[^\w.+-]){value}([^\w.@-]|\.(?:\W|$)|$)"
        return rf"(^|\W){value}(\W|$)"

    def is_an_erased_address(self, cell: Sql) -> Sql:
        """Once the value is known only by its hash, an email address can still be told in any column."""
        text = sql("cast({c} as varchar)", c=cell)
        by_value = {of: found for of, found in self.hashes.items() if len(of) == 1 and self.columns[of[0]] == "VARCHAR"}
        is_erased = any_of(one_of(self.hash_of(of, lambda _: text), sorted(found)) for of, found in by_value.items())
        return sql("case when contains({t}, '@') then {e} else false end", t=text, e=is_erased)

    def has_slipped(self, value_of: ValueOf) -> Sql:
        """True of an erased record that comes again with its address and another cell changed about."""
        texts = [column for column, kind in self.columns.items() if kind == "VARCHAR"]
        own = [of[0] for of in self.hashes if len(of) == 1 and of[0] in texts]
        if self.text or not own or not self.records:
            return Sql("false")
        return sql(
            "coalesce(case when ({displaced}) and ({elsewhere}) then {known} end, false)",
            displaced=any_of(sql("not contains(cast({v} as varchar), '@')", v=value_of(column)) for column in own),
            elsewhere=any_of(self.is_an_erased_address(value_of(column)) for column in texts),
            known=replace(self, hashes=self.records, retyped=()).condition(value_of),
        )

    def mentioned_in(self, cell: Sql) -> Sql:
        if not self.is_distinctive:
            return self.is_an_erased_address(cell)
        return sql("coalesce(regexp_matches(cast({c} as varchar), {p}), false)", c=cell, p=self.pattern)


def _spelled(value: Sql, kind: str) -> Sql:
    """Spaces around a text make no difference, nor does the letter case of an email address."""
    if kind == "VARCHAR":
        return sql(
            "case when contains({t}, '@') then lower({t}) else {t} end", t=trimmed(sql("cast({v} as varchar)", v=value))
        )
    typed = sql("try_cast({v} as {t})", v=value, t=Sql(kind))
    return sql("cast(epoch_us({v}) as varchar)" if kind == TIMESTAMP else "cast({v} as varchar)", v=typed)
