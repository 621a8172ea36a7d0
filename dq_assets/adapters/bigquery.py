"""BigQuery, which dq only reads."""

from collections.abc import Sequence
from datetime import datetime

from dq_assets.adapters import Adapter
from dq_assets.engines.databases.columns import DatabaseColumn
from dq_assets.engines.databases.dialect import Dialect


class BigQuery(Dialect):
    name = "bigquery"
    is_a_number = "not is_nan({})"
    instants = ("TIMESTAMP",)

    def hash(self, values: Sequence[str]) -> str:
        return f"div(farm_fingerprint(to_json_string(struct({', '.join(values)}))), 1 << 32)"

    def plain(self, value: str, column: DatabaseColumn) -> str:
        return f"collate({value}, '')" if column.type == "VARCHAR" else value

    def wall_clock(self, time: str, stored_in: str | None, zone: str) -> str:
        return f"datetime({f'timestamp({time}, {stored_in!r})' if stored_in else time}, '{zone}')"

    def time(self, moment: datetime) -> str:
        return f"{'timestamp' if moment.tzinfo else 'datetime'} '{moment.isoformat(' ')}'"


class BigQueryAdapter(Adapter):
    dialect = BigQuery()
