"""SQL that finds keys which are NULL or repeated."""

from collections.abc import Sequence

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
