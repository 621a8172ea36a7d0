"""SQL that reads a date or a timestamp from text: ISO, or one of the declared formats. Anything else gives NULL."""

import re
from zoneinfo import available_timezones

from dq_assets.core.sql import Sql, all_of, join, sql
from dq_assets.project.contract import Column, Contract

_DAY = r"\d{4}-\d\d?-\d\d?"
_TIME = r"[T ]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_OFFSET = r"(Z|[+-](0\d|1[0-5])(:?[0-5]\d)?)"


_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_HOURS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_REGIONS = {"CE": "Europe/Berlin", "E": "America/New_York", "C": "America/Chicago", "P": "America/Los_Angeles"}
"""A header says `(CET)` or `(PST)` all year round."""
_IN_A_HEADER = re.compile(r"(?<![A-Z])(?:UTC|GMT)(?: ?([+-])0?(\d\d?)(?::?00)?(?![\d:])|(?![A-Z]| ?[+-]\d))")
_EPOCHS: dict[str, tuple[str, float]] = {"excel": ("1899-12-30", 86_400), "excel1904": ("1904-01-01", 86_400)}
_EPOCHS |= {"unix": ("1970-01-01", 1), "unix_ms": ("1970-01-01", 0.001)}


def with_stated_zone(column: Column, header: str) -> Column:
    """A header such as `Created (UTC)` or `Time (GMT-5)` says which zone its times are in."""
    if column.type != "timestamp" or column.timezone:
        return column
    if found := _IN_A_HEADER.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).upper()):
        return column.model_copy(update={"timezone": _fixed(int(f"{found[1]}{found[2]}") if found[1] else 0)})
    if region := re.search(r"\((CE|E|C|P)[SD]?T\)", header):
        return column.model_copy(update={"timezone": _REGIONS[region[1]]})
    named = re.search(r"[A-Z][a-z]+/[A-Z][\w/]+", header)
    return column.model_copy(update={"timezone": named[0]}) if named and named[0] in available_timezones() else column


def zone_in_format(pattern: str) -> str | None:
    """The zone that a format spells out, as in `%H:%M UTC`."""
    words = re.findall(r"[A-Z]+", re.sub(r"%-?.", " ", pattern))
    offset = re.search(r"([+-]\d\d):?00$", pattern)
    hours = int(offset[1]) if offset else next((_HOURS[word] for word in words if word in _HOURS), None)
    return None if hours is None else _fixed(hours)


def _fixed(hours: int) -> str:
    return f"Etc/GMT{-hours:+}" if hours else "UTC"


def instant(local: Sql, column: Column, contract: Contract, zone: str | None = None) -> Sql:
    if zone := zone or column.timezone or contract.timezone:
        return sql("timezone({zone}, {t})", zone=zone, t=local)
    return sql("cast({t} as timestamptz)", t=local)


def moment(text: Sql, column: Column, contract: Contract) -> Sql:
    def iso(pattern: str, then: Sql) -> Sql:
        return sql("when regexp_full_match({t}, {p}) then {then}", t=text, p=pattern, then=then)

    if column.type == "date":
        ways = [iso(_DAY + r"([T ]00:00(:00(\.0+)?)?)?", sql("try_cast({t} as date)", t=text))]
    else:
        closed_up = sql("regexp_replace(replace({t}, 'UTC', 'Z'), ' ([Z+-])', '\\1')", t=text)
        ways = [
            iso(f"{_DAY}({_TIME})?", instant(sql("try_cast({t} as timestamp)", t=text), column, contract)),
            iso(f"{_DAY}{_TIME}{_OFFSET}", sql("try_cast({t} as timestamptz)", t=text)),
            iso(f"{_DAY}{_TIME} ?({_OFFSET}|UTC)", sql("try_cast({t} as timestamptz)", t=closed_up)),
        ]
    ways += [_written_as(pattern, text, column, contract) for pattern in column.formats or contract.formats]
    return sql("case {ways} end", ways=join(ways, " "))


def _written_as(pattern: str, text: Sql, column: Column, contract: Contract) -> Sql:
    if pattern in _EPOCHS:
        return _counted(pattern, text, column, contract)
    zoned = sql("regexp_replace({t}, 'Z$', '+00')", t=text) if "%z" in pattern else text
    parsed = sql("try_strptime({t}, {p})", t=zoned, p=pattern)
    # %Y takes "20" for the year 20, and any pattern takes the words "epoch" and "infinity".
    sound = [sql("year({p}) >= 1000", p=parsed), sql("regexp_matches({t}, '[0-9]')", t=text)]
    local = sql("cast({p} as timestamp)", p=parsed)
    if column.type == "date":
        then = sql("cast({t} as date)", t=local)
        sound.append(sql("{t} = {day}", t=local, day=then))
    else:
        then = instant(local, column, contract, zone_in_format(pattern))
        then = sql("cast({p} as timestamptz)", p=parsed) if "%z" in pattern.lower() else then
    return sql("when {sound} then {then}", sound=all_of(sound), then=then)


def _counted(pattern: str, text: Sql, column: Column, contract: Contract) -> Sql:
    """A spreadsheet counts days on the wall clock, and is wrong before March 1900. Unix counts seconds in UTC."""
    epoch, seconds = _EPOCHS[pattern]
    spreadsheet = pattern.startswith("excel")
    digits = r"[1-9]\d{2,5}" if spreadsheet else r"[1-9]\d{7,9}" if pattern == "unix" else r"[1-9]\d{10,12}"
    number = sql("try_cast(replace({t}, ',', '.') as decimal(28,12))", t=text)
    ticks = "round({n} * {s} * 1000) * 1000" if spreadsheet else "round({n} * cast({s} * 1e6 as bigint))"
    micros = sql(f"cast({ticks} as bigint)", n=number, s=seconds)
    local = sql("(cast({epoch} as timestamp) + to_microseconds({m}))", epoch=epoch, m=micros)
    fits = sql("regexp_full_match({t}, {p})", t=text, p=digits + r"([.,]\d+)?")
    if column.type == "date":
        return sql("when {fits} then case when {t} = cast({t} as date) then cast({t} as date) end", fits=fits, t=local)
    return sql("when {fits} then {t}", fits=fits, t=instant(local, column, contract, None if spreadsheet else "UTC"))
