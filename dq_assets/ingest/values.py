"""SQL that gives a cell its type, or NULL unless it fits exactly. DuckDB's own casts round, and accept too much."""

import re

from dq_assets.core.sql import Sql, all_of, join, sql
from dq_assets.engines.types import TIMESTAMP
from dq_assets.project.contract import Column, Contract, stored_as

TRUE, FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)"
_DAY = r"\d{4}-\d\d?-\d\d?"
_TIME = r"[T ]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_OFFSET = r"(Z|UTC|[+-](0\d|1[0-5])(:?[0-5]\d)?)"
_SPACES = " \t\r\n\u00a0\u202f"
_GROUP_MARKS = {" ": " \u00a0\u202f", "'": "'’"}
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER")


def trimmed(text: Sql) -> Sql:
    return sql("trim({t}, {spaces})", t=text, spaces=_SPACES)


def is_null(raw: Sql, held_as: str, column: Column, contract: Contract) -> Sql:
    """True for a cell that stands for NULL."""
    text = as_text(raw, held_as)
    if column.type == "text":
        blanks = contract.null_values
    else:
        text, blanks = trimmed(text), ("", *contract.null_values)
        if held_as in ("FLOAT", "DOUBLE") and "nan" in map(str.lower, blanks):
            blanks += ("nan", "-nan")
    if not blanks or (held_as != "VARCHAR" and not contract.null_values):
        return sql("{r} is null", r=raw)
    return sql("({r} is null or coalesce({t} in ({blanks}), false))", r=raw, t=text, blanks=join(blanks))


def always_fits(held_as: str, column: Column) -> bool:
    """Every value of this type fits the column, so none need be looked at."""
    wanted = stored_as(column.type)
    if wanted.startswith("DECIMAL") and held_as.startswith("DECIMAL"):
        (digits, scale), (wanted_digits, wanted_scale) = _size(held_as), _size(wanted)
        return scale <= wanted_scale and digits - scale <= wanted_digits - wanted_scale
    if wanted == "VARCHAR":
        return held_as != "BLOB"
    return (held_as == wanted and wanted in ("BIGINT", "BOOLEAN")) or (held_as in _INTEGERS and wanted == "BIGINT")


def typed(raw: Sql, held_as: str, column: Column, contract: Contract) -> Sql:
    wanted = stored_as(column.type)
    if wanted == "VARCHAR":
        return as_text(raw, held_as)
    if always_fits(held_as, column):
        return sql("cast({r} as {t})", r=raw, t=Sql(wanted))
    if held_as == wanted:
        return sql("case when isfinite({r}) then {r} end", r=raw)
    if wanted == TIMESTAMP and held_as in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "DATE"):
        local = sql("cast({r} as timestamp)", r=raw)
        return sql("case when isfinite({r}) then {t} end", r=raw, t=_instant(local, contract))
    text = as_text(raw, held_as)
    if column.type == "boolean":
        word = sql("lower({t})", t=trimmed(text))
        return sql(
            "case when {w} in ({y}) then true when {w} in ({n}) then false end", w=word, y=join(TRUE), n=join(FALSE)
        )
    if column.type in ("date", "timestamp"):
        return _moment(text, column, contract)
    if held_as == "VARCHAR" and (contract.thousands or contract.decimal != "."):
        return _number(plain_number(text, contract.decimal, contract.thousands), wanted)
    # Few values have spaces around them, and the others should not pay for trimming.
    return sql("coalesce({a}, {b})", a=_number(text, wanted), b=_number(trimmed(text), wanted))


def as_text(raw: Sql, held_as: str) -> Sql:
    if held_as == "VARCHAR":
        return raw
    if held_as == "BLOB":
        return sql("try(decode({r}))", r=raw)
    nested = held_as.endswith("]") or held_as.startswith(("STRUCT", "MAP"))
    return sql("cast(to_json({r}) as varchar)" if nested else "cast({r} as varchar)", r=raw)


def plain_number(text: Sql, decimal: str, thousands: str | None) -> Sql:
    """`1.234,5` as `1234.5`; NULL if a mark is out of place. Groups may be of three or, as in India, of two."""
    marks = _GROUP_MARKS.get(thousands or "", thousands or "")
    grouped = rf"|[1-9]\d{{0,2}}([{marks}]\d{{2,3}})*[{marks}]\d{{3}}" if marks else ""
    pattern = rf"[+-]?(\d*{grouped})([{decimal}]\d*)?([eE][+-]?\d+)?"
    plain = sql("translate({t}, {marks}, '.')", t=trimmed(text), marks=decimal + marks)
    return _when(trimmed(text), pattern, plain)


def _size(decimal: str) -> tuple[int, int]:
    digits, scale = re.findall(r"\d+", decimal)
    return int(digits), int(scale)


def _when(text: Sql, pattern: str, then: Sql) -> Sql:
    return sql("case when regexp_full_match({t}, {p}) then {then} end", t=text, p=pattern, then=then)


def _number(text: Sql, wanted: str) -> Sql:
    cast = sql("try_cast({t} as {w})", t=text, w=Sql(wanted))
    if wanted == "DOUBLE":
        return _when(text, _NUMBER + r"([eE][+-]?\d+)?", sql("case when isfinite({c}) then {c} end", c=cast))
    scale = 0 if wanted == "BIGINT" else _size(wanted)[1]
    exact = [
        sql("regexp_full_match({t}, {p})", t=text, p=_NUMBER + r"[eE][+-]?\d{1,2}"),
        sql(
            "length(rtrim(regexp_extract({t}, {fraction}, 1), '0')) - try_cast(regexp_extract({t}, {power}, 1) as int)"
            " <= {scale}",
            t=text,
            fraction=r"\.(\d*)",
            power="[eE](.*)",
            scale=scale,
        ),
        # A spreadsheet shows a long number as 1.23457E+11, and saves it so, without its other digits.
        sql("not regexp_matches({t}, {p})", t=text, p=r"\.\d+E\+[1-9]\d"),
    ]
    plain = rf"[+-]?(\d+\.?|\d*\.(\d{{0,{scale}}}0+|\d{{{min(scale, 1)},{scale}}}))"
    return sql(
        "case when regexp_full_match({t}, {plain}) then {c} when {exact} then {c} end",
        t=text,
        plain=plain if scale else r"[+-]?(\d+(\.0*)?|\.0+)",
        c=cast,
        exact=all_of(exact),
    )


def _instant(local: Sql, contract: Contract) -> Sql:
    if contract.timezone:
        return sql("timezone({zone}, {t})", zone=contract.timezone, t=local)
    return sql("cast({t} as timestamptz)", t=local)


def _moment(text: Sql, column: Column, contract: Contract) -> Sql:
    def iso(text: Sql) -> Sql:
        if column.type == "date":
            return _when(text, _DAY + r"([T ]00:00(:00(\.0+)?)?)?", sql("try_cast({t} as date)", t=text))
        local = _instant(sql("try_cast({t} as timestamp)", t=text), contract)
        exact = sql("try_cast(replace(regexp_replace({t}, ' ([+-])', '\\1'), ' Z', 'Z') as timestamptz)", t=text)
        return sql(
            "coalesce({a}, {b})",
            a=_when(text, f"{_DAY}({_TIME})?", local),
            b=_when(text, f"{_DAY}{_TIME} ?{_OFFSET}", exact),
        )

    def written_as(pattern: str) -> Sql:
        zoned = sql("regexp_replace({t}, 'Z$', '+00')" if "%z" in pattern else "{t}", t=trimmed(text))
        parsed = sql("try_strptime({t}, {p})", t=zoned, p=pattern)
        # %Y takes "20" for the year 20, and any pattern takes the words "epoch" and "infinity".
        sound = [sql("year({p}) >= 1000", p=parsed), sql("regexp_matches({t}, '[0-9]')", t=text)]
        local = sql("cast({p} as timestamp)", p=parsed)
        if column.type == "date":
            then = sql("cast({t} as date)", t=local)
            sound.append(sql("{t} = {day}", t=local, day=then))
        else:
            then = sql("cast({p} as timestamptz)", p=parsed) if "%z" in pattern else _instant(local, contract)
        return sql("case when {sound} then {then} end", sound=all_of(sound), then=then)

    patterns = column.formats or contract.formats
    return sql("coalesce({ways})", ways=join([iso(text), *map(written_as, patterns), iso(trimmed(text))]))
