import shutil


def test_a_state_that_is_older_than_its_tables_is_pointed_out_and_catches_up(story, caplog):
    story.source("counts", "columns: {n: integer}\nkey: [n]")
    story.deliver("counts/1.csv", "n / 1")
    story.run()
    state, backup = story.folder / "warehouse/_dq/state.sqlite", story.folder / "backup"
    shutil.copy(state, backup)
    story.deliver("counts/2.csv", "n / 2")
    story.run()
    assert caplog.text == ""

    shutil.copy(backup, state)
    story.run()

    assert "silver.counts is at version 2, and the state knows only of 1" in caplog.text
    assert story.rows("silver.counts", "n") == [(1,), (2,)]
