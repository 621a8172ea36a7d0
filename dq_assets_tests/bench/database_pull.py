"""Time a first pull from Postgres, to silver. The server's own time is not counted."""

import argparse
import shutil
import tempfile
from pathlib import Path

import duckdb
import psycopg

from dq_assets_tests.bench.measure import measure
from dq_assets_tests.bench.nights import DQ, report
from dq_assets_tests.bench.order_lines import NOW, SOURCE, order_lines, require_in_silver
from dq_assets_tests.services.servers import Postgres
from dq_assets_tests.story import Story

TABLE = """create table orders (
    id text, order_id bigint, ordered_at timestamptz, channel text, sku text, units integer,
    gross numeric(12, 2), discount numeric(12, 2), refund numeric(12, 2), updated_at timestamptz)"""


def fill(url, rows, file):
    duckdb.sql(order_lines(rows)).to_csv(str(file), header=False)
    with psycopg.connect(url) as connection:
        connection.execute(TABLE)
        with connection.cursor().copy("copy orders from stdin (format csv)") as copy:
            copy.write(file.read_bytes())


def first_pull(folder, rows, checkout=None):
    shutil.rmtree(folder / "warehouse", ignore_errors=True)
    environment = {"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"} if checkout else {}
    cost = measure(*DQ, "run", "--project", folder, "--now", NOW, **environment)
    require_in_silver(folder, order_lines(rows))
    return cost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="of another release, to run in turn")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        server, folder = Postgres(Path(home)), Path(project)
        server.start()
        try:
            fill(url := server.new_database(), options.rows, folder / "orders.csv")
            database = f"database: {{url: '{url}', table: orders, cursor: updated_at}}"
            Story(folder).write("sources/orders.yaml", database + SOURCE)
            ours, theirs = [], []
            for _ in range(options.repeat):
                ours.append(first_pull(folder, options.rows))
                if options.beside:
                    theirs.append(first_pull(folder, options.rows, options.beside.resolve()))
            report(f"a first pull of {options.rows:,} rows", ours, theirs, "the other release")
        finally:
            server.stop()
