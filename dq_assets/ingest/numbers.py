"""SQL that reads a number from text, and gives NULL where it would have to round or guess."""

import re
from collections.abc import Sequence

from dq_assets.core.sql import Sql, all_of, sql
from dq_assets.ingest.spellings import CURRENCY

DIGITS = r"[+-]?(\d+\.?\d*|\.\d+)"
SHORTENED = r"[.,]\d+E\+[1-9]\d"
"""A spreadsheet shows a long number as 1.23457E+11, and saves it so, without its other digits."""

_GROUP_MARKS = {" ": " \u00a0\u202f", "'": "'’"}


def scale_of(kind: str) -> int:
    """The decimal places of a number's type: 2 for `decimal(18,2)`, and 0 for any type that is no decimal."""
    return int(kind.rstrip(")").partition(",")[2] or 0)


def currency(text: Sql, signs: Sequence[str]) -> Sql:
    """The sign before or after the number, or nothing."""
    return sql("case when regexp_matches({t}, '[0-9]') then regexp_extract({t}, {p}) end", t=text, p=_any_of(signs))


def bare(text: Sql, signs: Sequence[str]) -> Sql:
    """`- $220.00`, `(5.00)` and `5.00-` with a leading minus and no currency. With no `signs`, any known one."""
    sign, gap = _any_of(signs), "[ \u00a0\u202f]*"
    before, after = rf"^([-+(−]?){gap}(?:{sign}){gap}([-+(.,\d])", rf"([\d)]){gap}(?:{sign})([-)]?)$"
    unsigned = sql("regexp_replace({t}, {p}, '\\1\\2\\3\\4')", t=text, p=f"{before}|{after}")
    return sql("regexp_replace({t}, {p}, '-\\1\\2\\3')", t=unsigned, p=rf"^(?:\((.*)\)|(.*\d)-|[-−]{gap}(.*))$")


def _any_of(signs: Sequence[str]) -> str:
    longest_first = sorted(signs, key=len, reverse=True)
    return "|".join(re.sub(r"[.$^*?|\\\[\]{}]", r"\\\g<0>", sign) for sign in longest_first) or CURRENCY


def plain(text: Sql, decimal: str, thousands: str | None) -> Sql:
    """`1.234,5` as `1234.5`; NULL if a mark is out of place. Groups may be of three or, as in India, of two."""
    marks = _GROUP_MARKS.get(thousands or "", thousands or "")
    grouped = rf"|[1-9]\d{{0,2}}([{marks}]\d{{3}})+|[1-9]\d?([{marks}]\d\d)+[{marks}]\d{{3}}" if marks else ""
    pattern = rf"[+-]?(\d*{grouped})([{decimal}]\d*)?([eE][+-]?\d+)?"
    template = "case when regexp_full_match({t}, {p}) then translate({t}, {marks}, '.') end"
    return sql(template, t=text, p=pattern, marks=decimal + marks)


def exact(text: Sql, wanted: str, exponents: bool) -> Sql:
    """`wanted` is BIGINT, DOUBLE or a DECIMAL."""
    cast = sql("try_cast({t} as {w})", t=text, w=Sql(wanted))
    if wanted == "DOUBLE":
        fits = sql("regexp_full_match({t}, {p}) and isfinite({c})", t=text, p=DIGITS + r"([eE][+-]?\d+)?", c=cast)
        return sql("case when {fits} then {c} end", fits=fits, c=cast)
    scale = scale_of(wanted)
    fraction = rf"\d{{1,{scale}}}0*" if scale else "0+"
    fits = sql("regexp_full_match({t}, {p})", t=text, p=rf"[+-]?(\d+\.?|\d*\.{fraction})")
    if not exponents:
        return sql("case when {fits} then {c} end", fits=fits, c=cast)
    places = sql("length(rtrim(regexp_extract({t}, {p}, 1), '0'))", t=text, p=r"\.(\d*)")
    power = sql("try_cast(regexp_extract({t}, '[eE](.*)', 1) as integer)", t=text)
    scientific = [
        sql("regexp_full_match({t}, {p})", t=text, p=DIGITS + r"[eE][+-]?\d{1,2}"),
        sql("{power} >= {places} - {scale}", places=places, power=power, scale=scale),
        sql("not regexp_matches({t}, {p})", t=text, p=SHORTENED),
    ]
    return sql(
        "case when {fits} then {c} when {scientific} then {c} end", fits=fits, scientific=all_of(scientific), c=cast
    )
