"""SQL that gives a cell its type, or NULL unless it fits exactly. DuckDB's own casts round, and accept too much."""

import re
from dataclasses import dataclass

from dq_assets.core.sql import Sql, join, sql
from dq_assets.engines.types import TIMESTAMP
from dq_assets.ingest import dates, numbers
from dq_assets.project.contract import Column, Contract, stored_as

TRUE, FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")

_SPACES = " \t\r\n\u00a0\u202f"
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER")


def trimmed(text: Sql) -> Sql:
    return sql("trim({t}, {spaces})", t=text, spaces=_SPACES)


def always_fits(held_as: str, column: Column) -> bool:
    """Every value of this type fits the column, so none need be looked at."""
    wanted = stored_as(column.type)
    if wanted.startswith("DECIMAL") and held_as.startswith("DECIMAL"):
        (digits, scale), (wanted_digits, wanted_scale) = _size(held_as), _size(wanted)
        return scale <= wanted_scale and digits - scale <= wanted_digits - wanted_scale
    if wanted == "VARCHAR":
        return held_as != "BLOB"
    return (held_as == wanted and wanted in ("BIGINT", "BOOLEAN")) or (held_as in _INTEGERS and wanted == "BIGINT")


@dataclass(frozen=True)
class Typing:
    """How one column of a file becomes one of the contract."""

    raw: Sql
    held_as: str
    column: Column
    contract: Contract
    lenient: bool = True
    """Also take the rarer spellings: spaces around a value, exponents. DuckDB is several times slower to plan that."""

    @property
    def null_values(self) -> tuple[str, ...]:
        return (*self.contract.null_values, *self.column.null_values)

    @property
    def may_have_any_currency(self) -> bool:
        return self.column.is_number and self.held_as == "VARCHAR" and not (self.column.currency or self.column.percent)

    @property
    def is_null(self) -> Sql:
        text, blanks = as_text(self.raw, self.held_as), self.null_values
        if self.held_as in ("FLOAT", "DOUBLE") and "nan" in map(str.lower, blanks):
            blanks += ("nan", "-nan")
        if self.lenient and self.held_as == "VARCHAR" and self.column.type != "text":
            text, blanks = trimmed(text), ("", *blanks, *map(str.strip, blanks))
        if not blanks:
            return sql("{r} is null", r=self.raw)
        return sql("coalesce({t} in ({blanks}), {r} is null)", r=self.raw, t=text, blanks=join(blanks))

    @property
    def value(self) -> Sql:
        raw, held_as, wanted = self.raw, self.held_as, stored_as(self.column.type)
        text = as_text(raw, held_as)
        if wanted == "VARCHAR":
            return text
        if always_fits(held_as, self.column):
            return raw if held_as == wanted else sql("cast({r} as {t})", r=raw, t=Sql(wanted))
        if held_as == wanted:
            return sql("case when isfinite({r}) then {r} end", r=raw)
        if wanted == TIMESTAMP and held_as in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "DATE"):
            local = sql("cast({r} as timestamp)", r=raw)
            return sql(
                "case when isfinite({r}) then {t} end", r=raw, t=dates.instant(local, self.column, self.contract)
            )
        if self.column.percent:
            # With no sign, 0.1 could be a tenth or a thousandth.
            text = sql("regexp_extract({t}, {p}, 1)", t=trimmed(text), p="^(.*?)[ \u00a0\u202f]*%$")
            text = sql("case when {t} = '0' then '0' else {n} end", t=trimmed(as_text(raw, held_as)), n=text)
        usual = self._parsed(text, exponents=False)
        if not self.lenient:
            return usual
        text = numbers.bare(trimmed(text), self.column.currency) if self.column.is_number else trimmed(text)
        # Through a list, so that the expression is written once however often it is used.
        rare = sql("list_transform([{t}], lambda dq_t: {p})[1]", t=text, p=self._parsed(Sql("dq_t"), exponents=True))
        return sql("coalesce({usual}, {rare})", usual=usual, rare=rare)

    def _parsed(self, text: Sql, exponents: bool) -> Sql:
        wanted = stored_as(self.column.type)
        if wanted == "BOOLEAN":
            template = "case when lower({t}) in ({yes}) then true when lower({t}) in ({no}) then false end"
            return sql(template, t=text, yes=join(TRUE), no=join(FALSE))
        if wanted in ("DATE", TIMESTAMP):
            return dates.moment(text, self.column, self.contract)
        if self.held_as == "VARCHAR" and (self.contract.thousands or self.contract.decimal != "."):
            text = numbers.plain(text, self.contract.decimal, self.contract.thousands)
        return numbers.exact(text, wanted, exponents)


def as_text(raw: Sql, held_as: str) -> Sql:
    if held_as == "VARCHAR":
        return raw
    if held_as == "BLOB":
        return sql("try(decode({r}))", r=raw)
    nested = held_as.endswith("]") or held_as.startswith(("STRUCT", "MAP"))
    return sql("cast(to_json({r}) as varchar)" if nested else "cast({r} as varchar)", r=raw)


def _size(decimal: str) -> tuple[int, int]:
    digits, scale = re.findall(r"\d+", decimal)
    return int(digits), int(scale)
