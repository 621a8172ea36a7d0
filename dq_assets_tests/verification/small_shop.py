"""The shop, with a quarantine, and what tests of verification ask of any project."""

from urllib.parse import unquote

import duckdb
from deltalake import DeltaTable

from dq_assets_tests.shop import Shop, day

TABLES = ("bronze.orders", "silver.orders", "quarantine.orders", "silver.order_lines", "gold.channel_daily")


def verify(story, *flags, now="2025-06-04T12:00"):
    return story.dq("verify", "--json", "--now", now, *flags)


def differing(output):
    """The days that differ, for each table that does."""
    return {table["table"]: table["days"] for table in output.json["tables"] if table["outcome"] in ("warn", "block")}


def incidents(story, condition="true"):
    query = f"select table_name, check_name, severity, state from dq_incidents where {condition} order by opened_at, id"
    return story.query(query)


def unresolved(story):
    return [incident[:3] for incident in incidents(story, "state <> 'resolved'")]


class SmallShop(Shop):
    def __init__(self, folder, always=""):
        super().__init__(folder, always, history=15)
        self.append("sources/orders.yaml", "checks: [{name: sold, rule: net > 0, on_fail: quarantine, tolerate: 5%}]")
        lines = [line for night in range(self.first, 1) for line in self.lines(night)]
        self.orders(0, [*lines, lines[0] | {"id": "unsold", "net": 0}])

    def run(self, now="2025-06-03T04:00", *flags):
        night = super().run(now, *flags)
        for table in night.json["tables"]:  # The one row in quarantine is no trouble.
            table["checks"] = [check for check in table["checks"] if check["check"] != "sold"]
        return night

    def night_with_a_late_change(self, night, old_night, **changes):
        """One old order comes again, changed."""
        late = self.lines(old_night)[0] | {"updated_at": f"{day(night)} 23:00:00"} | changes
        return self.night(night, [*self.lines(night), late])

    def files(self, table):
        """Those that a Delta reader opens, largest first."""
        log = DeltaTable(self.folder / "warehouse" / table.replace(".", "/"))
        paths = (self.folder / unquote(uri).removeprefix("file://") for uri in log.file_uris())
        return sorted(paths, key=lambda path: -path.stat().st_size)

    def tables(self):
        """As the catalog gives them, which must be as a Delta reader does."""
        found = {table: self.rows(table) for table in TABLES}
        with duckdb.connect() as db:
            db.execute("set timezone = 'America/New_York'")
            for table, rows in found.items():
                files = list(map(str, self.files(table)))
                assert db.sql(f"from read_parquet({files}) order by all").fetchall() == rows, table
        return found
