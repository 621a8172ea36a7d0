"""A tick of each sensor, with 10,000 files landed and nothing new."""

import os
import time
from pathlib import Path
from statistics import median

from dq_assets_tests.orchestration.location import Location
from dq_assets_tests.story import Story

FILES = 10_000


def many_files(folder: Path, repeat: int) -> None:
    story = Story(folder)
    story.source("stock", 'load: snapshot\ncolumns: {id: text}\narrives: {by: "0 3 * * *"}')
    for n in range(FILES):
        os.utime(story.write(f"landing/stock/{n}.csv", "id\n1\n"), (time.time() - 60,) * 2)
    story.dq("run")
    location = Location(story)
    for sensor in ("dq_landing", "dq_monitor"):
        seconds = []
        for _ in range(repeat):
            started = time.perf_counter()
            tick = location.tick(sensor)
            seconds.append(time.perf_counter() - started)
            assert not tick.run_requests
        print(f"{f'{FILES:,} files: a tick of {sensor}':<34}{median(seconds):7.2f} s wall", flush=True)
