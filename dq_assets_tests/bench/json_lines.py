"""Time a first load to silver of the same order lines, delivered as JSON Lines and as CSV."""

import argparse
import shutil
import tempfile
from pathlib import Path

import duckdb

from dq_assets_tests.bench.measure import measure
from dq_assets_tests.bench.nights import DQ, report
from dq_assets_tests.bench.order_lines import NOW, SOURCE, order_lines, require_in_silver
from dq_assets_tests.story import Story


def project(folder, extension, rows):
    Story(folder).source("orders", SOURCE + "settle: 0")
    (folder / "landing/orders").mkdir(parents=True)
    kind = "json" if extension == "jsonl" else extension
    duckdb.sql(f"copy ({order_lines(rows)}) to '{folder}/landing/orders/all.{extension}' (format {kind})")
    return folder


def first_load(folder, rows):
    shutil.rmtree(folder / "warehouse", ignore_errors=True)
    cost = measure(*DQ, "run", "--project", folder, "--now", NOW)
    require_in_silver(folder, order_lines(rows))
    return cost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        folders = [project(Path(home, extension), extension, options.rows) for extension in ("jsonl", "csv")]
        turns = [[first_load(folder, options.rows) for folder in folders] for _ in range(options.repeat)]
        report(f"{options.rows:,} rows of JSON Lines", *map(list, zip(*turns, strict=True)), "the same as CSV")
