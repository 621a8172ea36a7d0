"""What is wrong with the keys of one delivery by itself. It is measured once, when the delivery is read."""

from dq_assets.core import phrases, quoting
from dq_assets.core.deliveries import Fault
from dq_assets.core.sql import Sql, names, sql, where, with_keys
from dq_assets.engines.queries import QueryRunner
from dq_assets.project.source import SourceSettings
from dq_assets.relations.keys import null_key, repeated


def key_fault(engine: QueryRunner, source: SourceSettings, rows: Sql, path: str) -> Fault | None:
    return _null_keys(engine, source, rows, path) or _repeated_keys(engine, source, rows, path)


def _null_keys(engine: QueryRunner, source: SourceSettings, rows: Sql, path: str) -> Fault | None:
    nulls = where(rows, null_key(source.key, source.nullable_key))
    (count,) = engine.row(sql("select count(*) from {r}", r=nulls))
    if not count:
        return None
    message = f"{path}: {phrases.count(count, 'row has', 'rows have')} NULL in the key ({', '.join(source.key)})"
    if len(source.key) > 1:
        message += ". If that is a value like any other, list the column in `nullable_key`"
    return Fault(message, count, quoting.current().sample(engine.sample(nulls)))


def _repeated_keys(engine: QueryRunner, source: SourceSettings, rows: Sql, path: str) -> Fault | None:
    """Where keys are merged, only versions that cannot be put in order are a fault."""
    identity, problem = source.key, "more than one row"
    if source.load_traits.merges_keys:
        rows = sql("(select distinct {c} from {r})", c=names(source.columns), r=rows)
        problem = "different rows"
        if source.latest_by:
            identity += (source.latest_by,)
            problem += f" with the same {source.latest_by}"

    keys = repeated(rows, identity)
    found = engine.rows(sql("select {k}, count(*) over () from {r} order by {k} limit 3", k=names(source.key), r=keys))
    if not found:
        return None
    clashing = with_keys(rows, identity, keys)
    listed = phrases.some([phrases.segment(source.key, row[:-1]) for row in found], found[0][-1])
    (count,) = engine.row(sql("select count(*) from {r}", r=clashing))
    return Fault(f"{path}: {problem} for {listed}", count, quoting.current().sample(engine.sample(clashing)))
