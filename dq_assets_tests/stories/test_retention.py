import os
import shutil
from datetime import date, timedelta

import pytest
from deltalake import DeltaTable

from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project


def morning(night):
    return f"{date(2025, 6, 3) + timedelta(night)}T04:00"


def deliver_and_run(story, night):
    story.deliver("counts/now.csv", f"n / {night}", morning(night))
    return story.run(morning(night))


def retained(story, table):
    with open_state(Project.load(story.folder)) as state:
        return list(state.versions.published().get(table, ()))


def files(story, folder, pattern="*.parquet"):
    return set((story.folder / "warehouse" / folder).glob(pattern))


@pytest.fixture
def counter(story):
    story.settings("retain: 2d")
    story.source("counts", "load: snapshot\ncolumns: {n: integer}")
    story.model("gold.doubled", "select 2 * n as n from silver.counts", "grain: {key: [n]}")
    deliver_and_run(story, 0)
    return story


def test_a_file_stays_for_retain_after_it_stops_being_served_however_old_it_is(counter):
    first = files(counter, "gold/doubled")
    deliver_and_run(counter, 30)
    deliver_and_run(counter, 31)
    assert first < files(counter, "gold/doubled")

    counter.run(morning(32))

    assert retained(counter, "gold.doubled") == [2, 3]
    assert len(files(counter, "gold/doubled")) == 2
    assert first.isdisjoint(files(counter, "gold/doubled"))


def test_a_rollback_is_possible_long_after_and_what_it_pins_stays(counter):
    for night in (1, 2):
        deliver_and_run(counter, night)
    for night in (49, 50):  # The first run after so long deletes nothing, since its clock may be wrong.
        counter.run(morning(night))

    assert counter.dq("rollback", "gold.doubled", "--reason", "wrong", "--now", morning(50)).code == 0
    for night in (51, 52, 60):
        deliver_and_run(counter, night)

    assert counter.rows("gold.doubled") == [(2,)]
    assert retained(counter, "silver.counts") == [2, 5, 6]  # Gold's basis, a rollback's target, and the served one.
    assert counter.run(morning(61), "--full-refresh", "--select", "silver.counts").code == 0


def test_what_killed_runs_left_goes_and_what_is_not_ours_stays(counter):
    run_id = counter.run(morning(1)).json["run_id"]
    staged = counter.write(f"warehouse/gold/doubled/run-{run_id[:8]}-00000000-00001.parquet", "half")
    ours = [
        counter.write(f"warehouse/{path}", "half")
        for path in ("_dq/cache/tmpabc/copy", "_dq/cache/keys/silver.gone/0a", "archive/counts/ab.partial")
    ]
    theirs = counter.write("warehouse/gold/doubled/notes.txt", "mine")

    counter.run(morning(1))
    assert all(file.exists() for file in ours), "there is one pass a day"
    counter.run(morning(2))
    assert staged.exists()
    assert not any(file.exists() for file in ours)
    counter.run(morning(3))
    assert (staged.exists(), theirs.exists()) == (False, True)


def test_a_state_restored_from_a_backup_does_not_cost_the_files_that_delta_serves(counter):
    state, backup = counter.folder / "warehouse/_dq/state.sqlite", counter.folder / "backup"
    shutil.copy(state, backup)
    deliver_and_run(counter, 1)
    shutil.copy(backup, state)
    for file in files(counter, "gold/doubled"):
        os.utime(file, (0, 0))
    counter.deliver("counts/now.csv", "n / oops", morning(9))

    assert counter.run(morning(9)).published == []

    [served] = DeltaTable(counter.folder / "warehouse/gold/doubled").file_uris()
    assert counter.query(f"from '{served}'") == [(2,)]


def test_a_removed_model_leaves_the_catalog_at_once_and_the_disk_after_retain(counter):
    counter.append("models/gold/doubled.yaml", "checks: [{name: small, rule: n < 9, on_fail: quarantine}]")
    counter.run(morning(0))
    (counter.folder / "models").rename(counter.folder / "shelved")

    assert counter.run(morning(20)).troubles == []
    assert counter.dq("query", "from gold.doubled").code == 2
    assert files(counter, "gold/doubled")
    counter.run(morning(23))
    assert files(counter, "", "*/doubled") == set()

    (counter.folder / "shelved").rename(counter.folder / "models")
    assert counter.run(morning(24)).published == ["gold.doubled"]


@pytest.mark.slow
def test_the_delta_log_and_small_files_do_not_pile_up(counter):
    for night in range(1, 32):
        deliver_and_run(counter, night)

    assert len(files(counter, "gold/doubled/_delta_log", "*.json")) <= 13
    assert len(files(counter, "bronze/counts")) <= 12
    assert DeltaTable(counter.folder / "warehouse/gold/doubled").transaction_version("dq-assets") == 32
