"""Someone tries a newer release on production's warehouse. Production's own release must not be locked out."""

import shlex
import threading

import pytest
from filelock import FileLock

from dq_assets.state import schema, store
from dq_assets_tests.released.copies import RELEASES, copy_of
from dq_assets_tests.released.test_upgrade import state
from dq_assets_tests.released.write import LAST_SEEN

STATE = "warehouse/_dq/state.sqlite"
READING = [
    "status",
    "query 'from gold.daily'",
    "incidents",
    "report",
    "validate",
    "backtest",
    "verify",
    "run --dry-run",
    "run --sandbox trial",
    "move --dry-run",
    "reject landing/visits/4.csv --reason x --dry-run",
    "rollback gold.daily --reason x --dry-run",
    "backfill gold.daily --from 2025-06-02 --to 2025-06-02 --dry-run",
    "close gold.daily --through 2025-06-02 --reason x --dry-run",
    "snooze gold.daily --until 1d --reason x --dry-run",
]


def be_a_later_release(monkeypatch, folder):
    """It has one more migration than this one. Returns its format."""
    migration = folder / "9999_later.sql"
    migration.write_text("alter table runs add column later text;\ncreate table later (id {serial});\n")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, migration])
    for module in (schema, store):
        monkeypatch.setattr(module, "FORMAT", len(schema.MIGRATIONS))
    return schema.FORMAT


@pytest.fixture
def later_format(monkeypatch, tmp_path):
    return be_a_later_release(monkeypatch, tmp_path)


@pytest.mark.parametrize("release", RELEASES)
def test_no_reading_command_changes_the_state(tmp_path, release, later_format):
    story = copy_of(release, tmp_path)
    before = (story.folder / STATE).read_bytes()

    for command in READING:
        clock = () if command.startswith("move") else ("--now", LAST_SEEN)
        output = story.dq(*shlex.split(command), *clock)
        assert output.code == 0 and output.out, (command, output)
        assert (story.folder / STATE).read_bytes() == before, command


def test_nor_does_a_run_that_is_refused(tmp_path, later_format):
    story = copy_of(RELEASES[-1], tmp_path)
    before = (story.folder / STATE).read_bytes()
    story.append("dq.yaml", "environment: dev")

    assert story.dq("run", "--now", LAST_SEEN).code == 2
    assert (story.folder / STATE).read_bytes() == before


def test_a_command_that_writes_migrates_once_the_earlier_release_has_finished_its_run(tmp_path, later_format):
    story = copy_of(RELEASES[-1], tmp_path)
    monitor = threading.Thread(target=story.dq, args=("monitor", "--now", LAST_SEEN))
    then = state(story, "select version from state_format")

    with FileLock(story.folder / "warehouse/_dq/writer.lock"):
        monitor.start()
        monitor.join(0.5)
        assert state(story, "select version from state_format") == then
    monitor.join()

    assert state(story, "select version from state_format") == [(later_format,)]
