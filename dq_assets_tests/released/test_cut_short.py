"""A warehouse whose last publish, by an earlier release, was killed."""

import sqlite3
from contextlib import closing

from dq_assets.pipeline.connections import read_state
from dq_assets.project.project import Project
from dq_assets.state.encoding import to_json
from dq_assets.state.sqlite import FILE
from dq_assets.state.versions import Pending
from dq_assets_tests.released.copies import copy_of


def test_status_says_that_a_publish_was_cut_short_when_it_cannot_finish_it(tmp_path):
    story = copy_of(2, tmp_path)

    def is_reported():
        return any("cut short" in problem for problem in story.dq("status", "--json").json["problems"])

    assert not is_reported()
    with read_state(Project.load(story.folder)) as state:
        table, number = max(state.versions.served().items())
        pending = to_json(Pending(state.results.latest()[table]))
    [file] = story.folder.rglob(FILE)
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("update versions set pending = ? where table_name = ? and version = ?", (pending, table, number))

    assert is_reported()
