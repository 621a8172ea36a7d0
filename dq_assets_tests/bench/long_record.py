"""The peak memory of each command, on a warehouse with a year of hourly runs on record.

    python -m dq_assets_tests.bench.long_record FOLDER

One real run's results are copied for each hour, since making 8,760 runs would take hours.
"""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from dq_assets_tests.shop import Shop, day

HOURS = 365 * 24
NOW = f"{day(1)}T09:00"
COMMANDS = (
    ("status",),
    ("run",),
    ("monitor",),
    ("report", "--html", os.devnull),
    ("incidents",),
    ("triage",),
    ("query", "select count(*) from dq_check_results"),
    ("backtest",),
    ("verify",),
    ("scrub",),
    ("erase", "bronze.orders", "--match", "{match}", "--reason", "asked"),
)


def lengthen(state):
    """The real run stays the newest."""
    with closing(sqlite3.connect(state)) as db, db:
        for table in ("table_results", "check_results", "runs"):
            db.execute(f"create temp table one_{table} as select * from {table}")
            db.execute(f"delete from {table}")
        [(results, checks)] = db.execute("select max(table_result) + 1, max(id) + 1 from one_check_results")
        for hour in range(HOURS + 1):
            back = f"'-{HOURS - hour} hours'"
            changes = {
                "run_id": f"run_id || '-{hour}'",
                "business_day": f"date(business_day, '+4 hours', {back})",
                "table_result": f"table_result + {hour * results}",
            }
            for column in ("checked_at", "started_at", "finished_at"):
                changes[column] = f"strftime('%Y-%m-%dT%H:%M:%S.000000+00:00', {column}, {back})"
            for table, step in (("runs", 2), ("table_results", results), ("check_results", checks)):
                columns = [row[1] for row in db.execute(f"pragma table_info({table})")]
                values = ", ".join((changes | {"id": f"id + {hour * step}"}).get(name, name) for name in columns)
                db.execute(f"insert into {table} select {values} from one_{table}")
        db.execute("update bookmarks set value = (select max(id) from table_results) where name = 'results'")


def main(folder):
    shop = Shop(Path(folder), "")
    shop.run()
    key = Path(folder, "sources/orders.yaml").read_text().partition("key: [")[2].replace("]", ",").partition(",")[0]
    [(value,)] = shop.query(f"select min({key}) from silver.orders")
    lengthen(Path(folder, "warehouse/_dq/state.sqlite"))
    for command in COMMANDS:
        words = [word.replace("{match}", f"{key}={value}") for word in command]
        arguments = [sys.executable, "-m", "dq_assets", *words, "--project", folder]
        started = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, env=os.environ | {"DQ_NOW": NOW})
        _, status, usage = os.wait4(process.pid, 0)
        figures = f"{usage.ru_maxrss / 1024:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s of CPU"
        print(
            f"{command[0]}: {figures}, {time.perf_counter() - started:.1f} s, exit {os.waitstatus_to_exitcode(status)}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
