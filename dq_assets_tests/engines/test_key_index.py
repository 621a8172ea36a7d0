import random
from contextlib import closing

from dq_assets.core.sql import Sql, join, sql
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


def test_sorted_runs_find_the_same_files_as_a_long_history_changes(tmp_path, monkeypatch):
    for setting, value in {"LONG_HISTORY": 200, "ROWS_A_RUN": 60, "FILES_A_SEGMENT": 2}.items():
        monkeypatch.setattr(key_index, setting, value)
    dice, table, cache = random.Random(1), tmp_path / "bronze/t", tmp_path / "cache/keys/bronze.t"
    table.mkdir(parents=True)
    ids = {f"{table}/{n}.parquet": dice.choices(range(300), k=10) for n in range(70)}

    def relation(values):
        return sql("(select unnest(cast([{v}] as integer[])) as id, id + 1 as other, 7 as file_index)", v=join(values))

    with closing(DuckDBEngine("UTC", tmp_path / "cache")) as engine:
        list(engine.write({path.removesuffix(".parquet"): relation(values) for path, values in ids.items()}))
        served, coming, seen = list(ids)[:40], list(ids)[40:], set()
        for night in range(15):
            served = [path for path in served if dice.random() > 0.06] + coming[2 * night : 2 * night + 2]
            among, wanted = set(served[dice.choice([0, 0, 5]) :]), dice.sample(range(320), night)

            key = ["other" if night == 12 else "id"]
            found = engine.files_holding(dict.fromkeys(served, 10), among, key, relation(wanted))

            assert found == {path for path in among if set(wanted) & set(ids[path])}
            seen |= set(cache.glob("*.entries"))
    assert len(seen) > len(list(cache.glob("*.entries"))) > 1
