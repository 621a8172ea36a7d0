from contextlib import closing

from dq_assets.core.sql import Sql, sql
from dq_assets.engines import key_index
from dq_assets.engines.duck import DuckDBEngine


def test_the_index_finds_each_file_that_holds_a_key_as_files_come_and_go(tmp_path, monkeypatch):
    monkeypatch.setattr(key_index, "FILES_A_SEGMENT", 3)
    table = tmp_path / "silver/t"
    table.mkdir(parents=True)
    with closing(DuckDBEngine("UTC", tmp_path / "cache")) as engine:
        jobs = {f"{table}/{n}": sql("(select 'k' || range as id from range({n}, {n} + 2))", n=n) for n in range(20)}
        paths = [file.path for files in engine.write(jobs) for file in files]

        keys = Sql("(from (values ('k5'), ('k20')) k(id))")

        def holding(files, among=None):
            found = engine.files_holding(dict.fromkeys(files, 2), set(among or files), ["id"], keys)
            return sorted(map(paths.index, found))

        assert holding(paths) == [4, 5, 19]
        segments = set((tmp_path / "cache/keys/silver.t").iterdir())
        assert len(segments) < 15
        assert holding(paths, among=paths[5:]) == [5, 19]
        assert set((tmp_path / "cache/keys/silver.t").iterdir()) <= segments
        assert holding(paths[:5] + paths[6:19]) == [4]
        assert holding(paths[5:6]) == [5]
        assert len(list((tmp_path / "cache/keys/silver.t").iterdir())) == 1
