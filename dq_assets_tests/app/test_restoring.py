import shutil

from dq_assets_tests.messages import mentions


def test_a_state_that_is_older_than_its_tables_holds_them_until_a_full_refresh(story):
    story.source("counts", "columns: {n: integer}\nkey: [n]")
    story.deliver("counts/1.csv", "n / 1")
    story.run()
    state, backup = story.folder / "warehouse/_dq/state.sqlite", story.folder / "backup"
    shutil.copy(state, backup)
    story.deliver("counts/2.csv", "n / 2")
    story.run()

    shutil.copy(backup, state)
    held = story.run()["bronze.counts"]

    assert held["status"] == "held" and mentions(held["message"], "--full-refresh")
    assert story.run("2025-06-03T05:00", "--full-refresh").code == 0
    assert story.rows("silver.counts", "n") == [(1,), (2,)]
