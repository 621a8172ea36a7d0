"""SQL that finds keys which are NULL or repeated."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Context, Decimal

from dq_assets.core.sql import Sql, any_of, name, names, sql
from dq_assets.engines.queries import Columns, QueryRunner
from dq_assets.engines.types import is_number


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


def labels_that_tell_apart(engine: QueryRunner, columns: Columns, relations: Sequence[Sql]) -> list[str]:
    """What a record is known by where there is no key: all that is not an amount, if it is unique in each relation.

    A first column may be a numeric id.
    """
    labels = [column for column, kind in columns.items() if not is_number(kind)]
    first = [column for column, kind in list(columns.items())[:1] if kind == "BIGINT"]
    for key in ([*first, *labels], labels):
        query = "select count(*) = count(distinct hash({k})) from {r}"
        if key and key != list(columns) and all(engine.row(sql(query, k=names(key), r=r))[0] for r in relations):
            return key
    return []
