"""Replacing a DuckDB file loses no other writer's work."""

import subprocess
import sys

import duckdb

from dq_assets.engines.duck_files import Replacement, attach_to_read


def another_process_can_write(file):
    program = "import duckdb, sys; duckdb.connect(sys.argv[1]).close()"
    return subprocess.run([sys.executable, "-c", program, file], capture_output=True).returncode == 0


def test_writers_are_kept_out_from_the_copy_until_the_rename(tmp_path):
    file, aside = tmp_path / "bi.duckdb", tmp_path / "aside.duckdb"
    with duckdb.connect(file) as db:
        db.execute("create table t as select 1 as n")

    with duckdb.connect() as db, Replacement(file, aside) as replacement:
        attach_to_read(db, file, "published", file.name)
        replacement.copy_original()
        with duckdb.connect(aside) as copy:
            copy.execute("insert into t values (2)")
        assert not another_process_can_write(file)
        replacement.put_in_place()

    assert another_process_can_write(file)
    with duckdb.connect(file) as db:
        assert db.execute("from t order by n").fetchall() == [(1,), (2,)]
