"""A project in a temporary folder, driven through the `dq` command as a user would drive it."""

import io
import json
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from textwrap import dedent
from zoneinfo import ZoneInfo

from dq_assets.app.commands.repair import repair
from dq_assets.app.queries.sql import query
from dq_assets.cli.main import main
from dq_assets.project.project import Project

ZONE = "America/New_York"
WELL = ("published", "unchanged", "healthy")


@dataclass
class Output:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@dataclass
class Night:
    code: int
    json: dict

    def __getitem__(self, table):
        return next(result for result in self.json["tables"] if result["table"] == table)

    def status(self, table):
        return self[table]["status"]

    def check(self, table, name):
        return next(check for check in self[table]["checks"] if check["check"] == name)

    def blocked_by(self, table):
        return [check["check"] for check in self[table]["checks"] if check["outcome"] == "block"]

    @property
    def published(self):
        return [result["table"] for result in self.json["tables"] if result["status"] == "published"]

    @property
    def troubles(self):
        """Every table that is not up to date, and every warning: empty on a quiet night."""
        tables = self.json["tables"]
        return [(t["table"], t["message"]) for t in tables if t["status"] not in WELL] + [
            (t["table"], c["message"]) for t in tables for c in t["checks"] if c["outcome"] == "warn"
        ]


def dq(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            return Output(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


class Story:
    def __init__(self, folder: Path, always: str = ""):
        """`always` is YAML that every dq.yaml of this story gets, such as its engine."""
        self.folder, self.always = folder, always
        self.settings()

    def settings(self, more="", owners="owners: {data-team: {}}"):
        self.write("dq.yaml", f"name: story\ntimezone: {ZONE}\n{dedent(owners)}\n{self.always}\n{dedent(more)}")

    def write(self, path, text):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return file

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new))

    def append(self, path, text):
        self.write(path, (self.folder / path).read_text() + "\n" + dedent(text))

    def source(self, name, settings):
        """Its files are landing/<name>/*."""
        self.write(f"sources/{name}.yaml", f"files: landing/{name}/*\n{dedent(settings)}")

    def model(self, table, code, settings):
        path = "models/" + table.replace(".", "/")
        self.write(path + (".py" if "def build" in code else ".sql"), code)
        self.write(f"{path}.yaml", settings)

    def deliver(self, path, text, at="2025-06-03T02:00"):
        """`path` is under landing/. In `text`, " / " separates lines."""
        file = self.write(f"landing/{path}", text if isinstance(text, bytes) else text.replace(" / ", "\n") + "\n")
        landed = datetime.fromisoformat(at).replace(tzinfo=ZoneInfo(ZONE)).timestamp()
        os.utime(file, (landed, landed))
        return file

    def dq(self, command, *arguments):
        return dq(command, *arguments, "--project", self.folder)

    def run(self, now="2025-06-03T04:00", *flags):
        output = self.dq("run", "--json", "--now", now, *flags)
        return Night(output.code, output.json)

    def query(self, text):
        project = Project.load(self.folder)
        repair(project)
        with query(project, text) as result:
            return result.fetchall()

    def rows(self, table, columns="*"):
        return self.query(f"select {columns} from {table} order by all")
