import shutil

from dq_assets_tests.messages import mentions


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

    assert mentions(caplog.text, "silver.counts", "version 2", "1")
    assert story.rows("silver.counts", "n") == [(1,), (2,)]
