"""SQL that reads a date or a timestamp from text: ISO, or one of the declared formats. Anything else gives NULL."""

from dq_assets.core.sql import Sql, all_of, join, sql
from dq_assets.project.contract import Column, Contract

_DAY = r"\d{4}-\d\d?-\d\d?"
_TIME = r"[T ]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_OFFSET = r"(Z|[+-](0\d|1[0-5])(:?[0-5]\d)?)"


def instant(local: Sql, contract: Contract) -> Sql:
    if contract.timezone:
        return sql("timezone({zone}, {t})", zone=contract.timezone, t=local)
    return sql("cast({t} as timestamptz)", t=local)


def moment(text: Sql, column: Column, contract: Contract) -> Sql:
    def iso(pattern: str, then: Sql) -> Sql:
        return sql("when regexp_full_match({t}, {p}) then {then}", t=text, p=pattern, then=then)

    if column.type == "date":
        ways = [iso(_DAY + r"([T ]00:00(:00(\.0+)?)?)?", sql("try_cast({t} as date)", t=text))]
    else:
        closed_up = sql("regexp_replace(replace({t}, 'UTC', 'Z'), ' ([Z+-])', '\\1')", t=text)
        ways = [
            iso(f"{_DAY}({_TIME})?", instant(sql("try_cast({t} as timestamp)", t=text), contract)),
            iso(f"{_DAY}{_TIME}{_OFFSET}", sql("try_cast({t} as timestamptz)", t=text)),
            iso(f"{_DAY}{_TIME} ?({_OFFSET}|UTC)", sql("try_cast({t} as timestamptz)", t=closed_up)),
        ]
    ways += [_written_as(pattern, text, column, contract) for pattern in column.formats or contract.formats]
    return sql("case {ways} end", ways=join(ways, " "))


def _written_as(pattern: str, text: Sql, column: Column, contract: Contract) -> Sql:
    zoned = sql("regexp_replace({t}, 'Z$', '+00')", t=text) if "%z" in pattern else text
    parsed = sql("try_strptime({t}, {p})", t=zoned, p=pattern)
    # %Y takes "20" for the year 20, and any pattern takes the words "epoch" and "infinity".
    sound = [sql("year({p}) >= 1000", p=parsed), sql("regexp_matches({t}, '[0-9]')", t=text)]
    local = sql("cast({p} as timestamp)", p=parsed)
    if column.type == "date":
        then = sql("cast({t} as date)", t=local)
        sound.append(sql("{t} = {day}", t=local, day=then))
    else:
        then = sql("cast({p} as timestamptz)", p=parsed) if "%z" in pattern else instant(local, contract)
    return sql("when {sound} then {then}", sound=all_of(sound), then=then)
