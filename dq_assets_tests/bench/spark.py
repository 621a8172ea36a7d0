"""A first load and some nights on a Spark master with two workers, with every table compared to DuckDB's.

    python -m dq_assets_tests.bench.spark

Each run's tables are compared by their types, counts and digests, and the last run's row by row too. It needs Linux,
Java and the spark extra.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from dq_assets_tests.bench.feeds import Feeds, day
from dq_assets_tests.bench.measure import measure
from dq_assets_tests.bench.nights import DQ
from dq_assets_tests.bench.process_tree import Usage, usage
from dq_assets_tests.bench.same_tables import same_tables
from dq_assets_tests.engines.spark.daemons import QUICK, standalone


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dq_assets_tests.bench.spark", description=__doc__.split("\n")[0])
    parser.add_argument("--days", type=int, default=365, help="of history")
    parser.add_argument("--rows", type=int, default=25_000, help="on a weekday")
    parser.add_argument("--nights", type=int, default=3)
    parser.add_argument("--memory", default="3g", help="of each worker")
    parser.add_argument("--quick-jvm", action="store_true", help="without the optimizing compiler, for short runs")
    parser.add_argument("--project", type=Path, metavar="FOLDER", help=f"another one, delivered through {day(0)}")
    parser.add_argument(
        "--deliver", metavar="COMMAND", help="delivers a night to it; {folder} and {night} are filled in"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work there, and leave the tables and Spark's logs")
    options = parser.parse_args()
    if bool(options.project) != bool(options.deliver):
        parser.error("--project and --deliver go together")
    with tempfile.TemporaryDirectory(prefix="dq-bench-") as scratch:
        bench(options.keep.resolve() if options.keep else Path(scratch), options)


def bench(scratch: Path, options: argparse.Namespace) -> None:
    on_duckdb, on_spark, logs = scratch / "duckdb", scratch / "spark", scratch / "logs"
    logs.mkdir(parents=True)
    deliver = _shop(on_duckdb, options)
    shutil.copytree(on_duckdb, on_spark, ignore=shutil.ignore_patterns("landing"))
    (on_spark / "landing").symlink_to(on_duckdb / "landing")
    java = QUICK if options.quick_jvm else ""
    tuning = {
        "spark.sql.shuffle.partitions": "8",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": logs.as_uri(),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.driver.extraJavaOptions": f"-Xlog:gc:file={logs / 'gc.log'} {java}",
        "spark.executor.extraJavaOptions": java,
    }
    with standalone(logs, options.memory, tuning) as (engine, workers):
        with (on_spark / "dq.yaml").open("a") as settings:
            print(f"\nengine: {json.dumps(engine)}", file=settings)
        for night in range(options.nights + 1):
            if night:
                deliver(night)
            run = *DQ, "run", "--json", "--now", f"{day(night + 1)}T04:00", "--project"
            print(f"\n{f'night {night}' if night else 'first load'}")
            _show("DuckDB", measure(*run, on_duckdb))
            _run_on_spark([*run, str(on_spark)], [worker.process.pid for worker in workers])
            _show_logs(logs)
            for table, rows in same_tables(on_duckdb, on_spark, row_by_row=night == options.nights):
                _show(f"equal: {table}", f"{rows:,} rows")


def _shop(folder: Path, options: argparse.Namespace) -> Callable[[int], object]:
    """Delivers the history, and gives what delivers a night."""
    if not options.project:
        feeds = Feeds(folder, options.days, options.rows)
        feeds.deliver_history()
        return feeds.deliver
    shutil.copytree(options.project, folder, ignore=shutil.ignore_patterns("warehouse"))
    words = shlex.split(options.deliver)
    return lambda night: subprocess.run(
        [word.format(folder=folder, night=night) for word in words], check=True, stdout=subprocess.DEVNULL
    )


def _run_on_spark(command: list[str], workers: list[int]) -> None:
    idle, started = usage(workers), time.perf_counter()
    driver: dict[int, Usage] = {}
    cluster: dict[int, Usage] = {}
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
        while process.poll() is None:
            driver |= usage([process.pid])
            cluster |= usage(workers)
            time.sleep(0.25)
        if process.returncode:
            output.seek(0)
            sys.exit(f"the run on Spark failed:\n{output.read()[-6000:]}")
    wall = time.perf_counter() - started
    python = [driver.pop(process.pid)]
    executors = [used for pid, used in cluster.items() if pid not in idle]
    parts = {
        "driver, Python": python,
        "driver, JVM": list(driver.values()),
        "executors, JVM": [used for used in executors if used.program == "java"],
        "executors, Python": [used for used in executors if used.program != "java"],
    }
    _show("Spark", f"{wall:7.2f} s wall {sum(used.cpu for part in parts.values() for used in part):7.2f} s CPU")
    for title, part in parts.items():
        cpu, largest = sum(used.cpu for used in part), max((used.megabytes for used in part), default=0)
        _show(f"  {title}", f"{'':14} {cpu:7.2f} s CPU {largest:6.0f} MB")


def _show_logs(logs: Path) -> None:
    """What the last run's logs say of the driver's heap, and of the bytes that moved."""
    heap = max(map(int, re.findall(r"->(\d+)M\(", (logs / "gc.log").read_text())), default=0)
    _show("  driver's heap", f"at most {heap} MB after a collection")
    total: Counter[str] = Counter()
    with max(logs.glob("app-*")).open() as lines:
        for event in map(json.loads, lines):
            total[event["Event"]] += 1
            if task := event.get("Task Metrics"):
                total["to the driver"] += task["Result Size"]
                total["read"] += task["Input Metrics"]["Bytes Read"]
                total["shuffled"] += task["Shuffle Write Metrics"]["Shuffle Bytes Written"]
                total["spilled"] += task["Disk Bytes Spilled"]
    _show("  work", f"{total['SparkListenerJobStart']} jobs, {total['SparkListenerTaskEnd']} tasks")
    moves = ("read", "shuffled", "spilled", "to the driver")
    _show("  MB", ", ".join(f"{total[move] / 2**20:,.1f} {move}" for move in moves))


def _show(title: str, figures: object) -> None:
    print(f"  {title:<32}{figures}", flush=True)


if __name__ == "__main__":
    main()
