"""Compose SQL in DuckDB's dialect, so that a name or a value can never become code."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal

_LONG_LIST = 6


class Sql(str):
    """Text that is already SQL. Every other string is quoted on its way into a query."""

    __slots__ = ()


def sql(template: str, **parts: object) -> Sql:
    """Fill each `{part}` of a constant template: with `Sql` as it is, with anything else as a literal."""
    return Sql(template.format(**{key: literal(part) for key, part in parts.items()}))


def name(identifier: str) -> Sql:
    return Sql('"' + identifier.replace('"', '""') + '"')


def names(identifiers: Iterable[str]) -> Sql:
    return join(map(name, identifiers))


def join(parts: Iterable[object], separator: str = ", ") -> Sql:
    return Sql(separator.join(map(literal, parts)))


def literal(value: object) -> Sql:
    match value:
        case Sql():
            return value
        case None:
            return Sql("null")
        case str():
            return Sql("'" + value.replace("'", "''") + "'")
        case bool() | int() | Decimal():
            return Sql(value)
        case float():
            return Sql(f"cast('{value!r}' as double)")
        case datetime():
            return Sql(f"cast('{value.isoformat()}' as {'timestamptz' if value.tzinfo else 'timestamp'})")
        case date():
            return Sql(f"cast('{value.isoformat()}' as date)")
    raise TypeError(f"no SQL literal for {type(value).__name__}")


def all_of(conditions: Iterable[Sql]) -> Sql:
    return join([sql("({c})", c=c) for c in conditions] or [Sql("true")], " and ")


def any_of(conditions: Iterable[Sql]) -> Sql:
    return join([sql("({c})", c=c) for c in conditions] or [Sql("false")], " or ")


def one_of(expression: Sql, values: Iterable[object]) -> Sql:
    """True where the expression is among the values, of which None may be one. Never NULL. Days need a date."""
    values = list(values)
    known = [value for value in values if value is not None]
    ways = [sql("{e} is not null and {among}", e=expression, among=_among(expression, known))] if known else []
    if None in values:
        ways.append(sql("{e} is null", e=expression))
    return sql("({c})", c=any_of(ways))


def _among(expression: Sql, values: Sequence[object]) -> Sql:
    """DuckDB answers a long list with a join, so days that follow one another are given as a range."""
    days = {value for value in values if type(value) is date}
    if len(days) == len(values) >= _LONG_LIST and (max(days) - min(days)).days + 1 == len(days):
        return sql("{e} >= {first} and {e} <= {last}", e=expression, first=min(days), last=max(days))
    return sql("{e} in ({values})", e=expression, values=join(values))


def day_in(column: str | None) -> Sql:
    """A row's day, in a table that may have no column for it."""
    return name(column) if column else Sql("cast(null as date)")


def same(columns: Iterable[str], left: str, right: str) -> Sql:
    """A join condition between two aliases under which NULL matches NULL."""
    return all_of(sql("{a}.{c} is not distinct from {b}.{c}", a=name(left), b=name(right), c=name(c)) for c in columns)


def where(relation: Sql, condition: Sql | None) -> Sql:
    """A relation is SQL that can follow `from`, without an alias."""
    return relation if condition is None else sql("(select * from {r} where {c})", r=relation, c=condition)


def with_keys(relation: Sql, key: Iterable[str], keys: Sql) -> Sql:
    """The rows whose key is among those of the relation `keys`."""
    return sql("(select t.* from {r} as t semi join {k} as k on {same})", r=relation, k=keys, same=same(key, "t", "k"))


def without_keys(relation: Sql, key: Iterable[str], keys: Sql) -> Sql:
    return sql("(select t.* from {r} as t anti join {k} as k on {same})", r=relation, k=keys, same=same(key, "t", "k"))


def union(relations: Iterable[Sql], columns: Iterable[str]) -> Sql:
    chosen = names(columns)
    return sql("({u})", u=join((sql("select {c} from {r}", c=chosen, r=r) for r in relations), " union all "))


def empty(columns: Mapping[str, str]) -> Sql:
    """A relation with these columns and types, and no rows."""
    nulls = join(sql("cast(null as {t}) as {c}", t=Sql(kind), c=name(column)) for column, kind in columns.items())
    return sql("(select {nulls} where false)", nulls=nulls)
