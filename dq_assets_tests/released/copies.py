"""Copies of the warehouses that releases wrote. The originals are never opened."""

import os
import shutil
import time
from pathlib import Path
from urllib.parse import unquote

import duckdb
from deltalake import DeltaTable

from dq_assets_tests.released.write import TABLES
from dq_assets_tests.story import Story

HERE = Path(__file__).parent
RELEASES = sorted(int(path.name) for path in HERE.iterdir() if path.name.isdigit())


def copy_of(release, folder):
    """As git gives it: every file has the time of the checkout."""
    story, checked_out = Story(folder / "project"), time.time() - 60
    shutil.copytree(HERE / str(release) / "project", story.folder, dirs_exist_ok=True)
    for path in story.folder.rglob("*"):
        os.utime(path, (checked_out, checked_out))
    return story


def served(story):
    """The rows of each table, which must be the same in the catalog and for a Delta reader."""
    story.dq("status")
    warehouse, rows = story.folder / "warehouse", {}
    with duckdb.connect(warehouse / "catalog.duckdb", read_only=True) as catalog:
        for table in TABLES:
            files = [unquote(uri) for uri in DeltaTable(warehouse / table.replace(".", "/")).file_uris()]
            rows[table] = catalog.sql(f"from {table} order by all").fetchall()
            assert catalog.sql(f"from read_parquet({files}) order by all").fetchall() == rows[table], table
    return rows
