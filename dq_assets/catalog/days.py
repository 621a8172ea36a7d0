"""`dq_days`: a row for each table and day."""

import json

from dq_assets.core.sql import Sql, sql
from dq_assets.state.days import days_of
from dq_assets.state.store import State

_CHECKS = dict.fromkeys(("warned", "accepted", "unjudged"), "varchar[]")
_GROUP = {"table_name": "varchar", "days": "date[]", "row_counts": "bigint[]", "state": "varchar"} | _CHECKS


def create_days(state: State) -> Sql:
    """Days of which the same is known go as one group, since most of a long history is alike."""
    latest = {table: recorded.result for table, recorded in state.results.latest().items()}
    groups = []
    for table, record in days_of(state.project_tables.owners(), state, latest, state.incidents.unresolved()).items():
        for status, days in record.alike():
            groups.append(
                {
                    "table_name": table,
                    "days": [day.isoformat() for day in days],
                    "row_counts": list(map(record.rows_on, days)),
                    "state": status.state,
                    "warned": status.warned,
                    "accepted": status.accepted,
                    "unjudged": status.unjudged,
                }
            )
    return sql(
        "create or replace table dq_days as select table_name, unnest(days) as day, unnest(row_counts) as row_count,"
        " state, warned, accepted, unjudged from (select unnest(from_json({groups}, {shape}), max_depth := 2))"
        " order by table_name, day",
        groups=json.dumps(groups),
        shape=json.dumps([_GROUP]),
    )
