"""Time a night's copy into Postgres, with a history and with ten times as much."""

import argparse
import os
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import duckdb

from dq_assets.app.commands.run import run_project
from dq_assets.core.listener import Listener
from dq_assets.project.project import Project
from dq_assets_tests.services.servers import Postgres
from dq_assets_tests.story import Story

FIRST_NIGHT, NIGHTS = date(2025, 6, 2), 5
ROWS = """
    select (day - date '2000-01-01') * 1000000::bigint + n as id, day, 'sku-' || n % 500 as sku, n % 97 / 4 as net
    from (select range::date as day from range(date '{first}', date '{last}' + 1, interval 1 day)), range({rows}) t(n)
"""


class Stopwatch(Listener):
    def working(self, table, doing, done=0, total=0):
        self.started = time.perf_counter()

    def finished(self, result):
        assert result.status.ok, result.message
        self.seconds = time.perf_counter() - self.started


def seconds_a_night(folder, days, rows):
    story, times = Story(folder), []
    story.settings('connections: {dwh: {url: "${DWH_URL}"}}\npublish: {bi: {schema: bi, tables: [silver.sales]}}')
    story.source(
        "sales", "columns: {id: integer, day: date, sku: text, net: float}\nkey: [id]\nevent_time: day\nsettle: 0"
    )
    story.append("sources/sales.yaml", "profile: {on_fail: report}")
    (folder / "landing/sales").mkdir(parents=True)
    for night in range(NIGHTS + 1):
        last = FIRST_NIGHT + timedelta(night)
        query = ROWS.format(first=last if night else last - timedelta(days - 1), last=last, rows=rows)
        duckdb.sql(query).to_parquet(str(folder / f"landing/sales/{last}.parquet"))
        project, stopwatch = Project.load(folder), Stopwatch()
        run_project(project, project.parse_time(f"{last + timedelta(1)}T04:00"), listener=stopwatch)
        times.append(stopwatch.seconds)
    return times[0], median(times[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=36)
    parser.add_argument("--rows", type=int, default=25_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as projects:
        server = Postgres(Path(home))
        server.start()
        try:
            for days in (options.days, 10 * options.days):
                os.environ["DWH_URL"] = server.new_database()
                first, night = seconds_a_night(Path(projects, str(days)), days, options.rows)
                print(f"{days * options.rows:,} rows: the first copy {first:.1f} s, a night {night:.2f} s")
        finally:
            server.stop()
