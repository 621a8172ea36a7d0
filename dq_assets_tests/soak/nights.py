"""Run a small project night after night and weigh the warehouse: python -m dq_assets_tests.soak.nights [NIGHTS]"""

import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.shop import day
from dq_assets_tests.story import Story

PARTS = {"_delta_log": "logs", "archive": "archive", "cache": "cache", "_dq": "state", "catalog.duckdb": "catalog"}


def weigh(warehouse):
    """The files and the bytes of each part."""
    files, sizes = Counter(), Counter()
    for file in filter(Path.is_file, warehouse.rglob("*")):
        names = file.relative_to(warehouse).parts
        part = next((part for name, part in PARTS.items() if name in names), "tables" if names[1:] else "messages")
        files[part] += 1
        sizes[part] += file.stat().st_size
    return files, sizes


def lay_out(story):
    story.source(
        "sales",
        """
        columns: {id: text, day: date, units: integer}
        key: [id]
        event_time: day
        arrives: {by: "0 3 * * *"}
        checks: [{name: positive, rule: units > 0, on_fail: quarantine}]
        """,
    )
    story.model(
        "gold.daily",
        "select day, sum(units) as units from silver.sales group by day",
        "grain: {key: [day], aggregates: silver.sales, conserve: [units]}\nday: day",
    )


def deliver(story, night):
    """Fifty rows of one unit. One is quarantined, and mended by the next night's file."""
    rows = [f"{night}-{n},{day(night)},{int(n > 0)}" for n in range(50)]
    rows += [f"{night - 1}-0,{day(night - 1)},1"] * (night > 1)
    story.deliver(f"sales/{night}.csv", " / ".join(["id,day,units", *rows]), f"{day(night + 1)}T02:00")


def gold(night):
    return [(day(n), 50 - (n == night)) for n in range(1, night + 1)]


def main(nights=400):
    with TemporaryDirectory() as folder:
        story, weights, started = Story(Path(folder)), [], time.process_time()
        lay_out(story)
        for night in range(1, nights + 1):
            deliver(story, night)
            assert story.run(f"{day(night + 1)}T04:00").code == 0
            if night % 50 == 0:
                weights.append(weigh(story.folder / "warehouse"))
                files, sizes = weights[-1]
                parts = "; ".join(f"{part} {files[part]} files, {sizes[part] >> 10:,} KB" for part in sorted(files))
                print(f"night {night}: {(time.process_time() - started) / 50:.2f} s of CPU; {parts}", flush=True)
                started = time.process_time()

        now = f"{day(nights + 1)}T09:00"
        assert story.rows("gold.daily") == gold(nights)
        assert story.dq("rollback", "silver.sales", "--reason", "trial", "--now", now).code == 0
        assert story.rows("gold.daily") == gold(nights - 1)
        story.dq("release", "silver.sales", "--reason", "trial", "--now", now)
        shutil.rmtree(story.folder / "landing")
        assert story.run(now, "--full-refresh").code == 0
        assert story.rows("gold.daily") == gold(nights)
        print("A rollback, and a rebuild from the archive alone, both gave the right gold table.")
        (first_files, first_sizes), (files, sizes) = weights[0], weights[-1]
        assert files.total() - files["archive"] < 1.5 * (first_files.total() - first_files["archive"]), "files pile up"
        assert sizes.total() < first_sizes.total() * len(weights), "it grows faster than the data"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
