"""dq's tables are ordinary Delta tables, which others read and maintain."""

import duckdb
import pytest
from deltalake import DeltaTable

from dq_assets.relations import stage
from dq_assets_tests.delta_protocol import replay
from dq_assets_tests.sales import Sales
from dq_assets_tests.story import Story


def as_spark_reads(story, table, columns="count(*), count(distinct id)"):
    folder = story.folder / "warehouse" / table
    files = [str(folder / name) for name in replay(folder / "_delta_log")]
    return duckdb.execute(f"select {columns} from read_parquet(?)", [files]).fetchall()[0]


def test_quarantined_rows_outlive_the_next_commit(story):
    sales = Sales(story, "checks: [{name: few, rule: units < 5, on_fail: quarantine}]")
    sales.night(0, sales.rows(0) + sales.rows(0, "11:00", units=9, web=1))

    sales.night(1)

    assert as_spark_reads(story, "quarantine/sales") == (1, 1)


@pytest.mark.parametrize("vacuum", [False, True])
def test_a_correction_after_optimize_and_vacuum(story, monkeypatch, vacuum):
    monkeypatch.setattr(stage, "SMALL_FILE", 1)
    sales = Sales(story)
    model = "select id, _day as day, net from silver.sales"
    story.model("gold.kept", model, "grain: {key: [id], keeps: silver.sales}\nday: day\nhistory: keep")
    for night in range(3):
        sales.night(night)
    story.edit("models/gold/kept.sql", "net from", "net * 2 as net from")
    for table in ("bronze/sales", "silver/sales", "gold/kept"):
        delta = DeltaTable(story.folder / "warehouse" / table)
        assert delta.optimize.compact()["numFilesRemoved"] > 1
        assert not vacuum or delta.vacuum(0, dry_run=False, enforce_retention_duration=False)

    assert sales.night(2, sales.rows(2, web=55, store=40), at="03:00").troubles == []

    assert as_spark_reads(story, "silver/sales") == (295, 295)
    assert as_spark_reads(story, "gold/kept", "sum(net)") == story.rows("gold.kept", "sum(net)")[0] == (3900,)


@pytest.mark.parametrize("folder", ["a%20b", "a#b c", "é&"])
def test_a_folder_with_marks_in_its_name(tmp_path, folder):
    sales = Sales(Story(tmp_path / folder))

    assert sales.night(0).troubles == sales.night(1).troubles == []
    assert [path.name for path in tmp_path.iterdir()] == [folder]
    assert len(replay(tmp_path / folder / "warehouse/silver/sales/_delta_log")) > 0
