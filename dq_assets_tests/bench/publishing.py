"""One run that prints, as JSON, the seconds that each table took from passing its checks to being served."""

import json
import sys
import time

import deltalake  # noqa: F401 (or the first table to publish would pay for it)

from dq_assets.app.commands.run import run_project
from dq_assets.core.listener import Listener
from dq_assets.project.project import Project


class Stopwatch(Listener):
    def __init__(self):
        self.started, self.seconds = {}, {}

    def working(self, table, doing, done=0, total=0):
        if doing == "publishing":
            self.started[table] = time.perf_counter()

    def finished(self, result):
        if result.table in self.started:
            self.seconds[result.table] = time.perf_counter() - self.started[result.table]


if __name__ == "__main__":
    project, stopwatch = Project.load(sys.argv[1]), Stopwatch()
    run_project(project, project.parse_time(sys.argv[2]), listener=stopwatch)
    print(json.dumps(stopwatch.seconds))
