"""SQL that finds keys which are NULL or repeated."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Context, Decimal

from dq_assets.core.sql import Sql, any_of, name, names, sql


def null_key(key: Sequence[str], nullable: Sequence[str]) -> Sql:
    return any_of(sql("{c} is null", c=name(column)) for column in key if column not in nullable)


def repeated(relation: Sql, key: Sequence[str]) -> Sql:
    """The keys that occur more than once. Hashes narrow the search, so that wide keys are grouped only if suspect."""
    query = (
        "(select {k} from {r} where hash({k}) in (select hash({k}) from {r} group by 1 having count(*) > 1)"
        " group by {k} having count(*) > 1)"
    )
    return sql(query, k=names(key), r=relation)


def as_key(value: object) -> str | None:
    """Text that is the same for equal values, whichever engine gave them."""
    match value:
        case None:
            return None
        case bool():
            return str(int(value))  # MySQL has no other.
        case float() | Decimal():
            return f"{Decimal(str(value)).normalize(Context(prec=100)):f}"
        case datetime() if value.tzinfo:
            return str(value.astimezone(UTC))
    return str(value)
