import duckdb
import pytest

from dq_assets.engines.duck_calls import parquet


@pytest.mark.parametrize("files", [2, 30])
def test_paths_are_never_patterns_however_many_there_are(tmp_path, files):
    paths = [f"{tmp_path}/it's [{n}]**?.parquet" for n in range(files + 1)]
    for n, path in enumerate(paths):
        duckdb.sql(f"select {n} as n").write_parquet(path)

    assert duckdb.sql(f"select n from {parquet(paths[1:])} order by n").fetchall() == [(n + 1,) for n in range(files)]
