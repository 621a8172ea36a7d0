from itertools import count

import pytest

from dq_assets_tests.faults import child
from dq_assets_tests.faults.trial import NOW, RUN, Trial


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("night"))


def steps_of(trial):
    """What the command writes, in order, when nothing harms it."""
    trial.rewind()
    log = trial.folder.parent / f"{trial.folder.name}-steps"
    child.finish(child.start(trial, *trial.command, log_steps_to=log))
    return log.read_text().splitlines()


def survives_a_kill(trial, step):
    """False if the command has fewer steps."""
    trial.rewind()
    killed = child.finish(child.start(trial, *trial.command, kill_at_step=step)) == child.KILLED
    trial.assert_recovers()
    return killed


def assert_survives_every_kill(trial):
    last_commit = max(n for n, step in enumerate(steps_of(trial)) if step.startswith("delta"))
    steps = next(step for step in count() if not survives_a_kill(trial, step))
    print(f"{steps} steps")
    assert steps > last_commit


def test_a_kill_just_after_a_delta_commit(night):
    assert survives_a_kill(night, steps_of(night).index("delta silver.sales") + 1)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_kill_at_every_step_of_a_run(night):
    assert_survives_every_kill(night)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_kill_at_every_step_of_a_rollback(tmp_path):
    rollback = ("rollback", "silver.sales", "--reason", "wrong", "--now", NOW)
    assert_survives_every_kill(
        Trial(tmp_path, rollback, repeat=lambda story: "rolled back" not in story.dq("status").out)
    )


@pytest.mark.parametrize(
    "largest_file", [1200, *(pytest.param(size, marks=pytest.mark.slow) for size in (0, 30_000, 120_000, 170_000))]
)
def test_writes_that_fail_for_want_of_room(night, largest_file):
    night.rewind()
    assert child.finish(child.start(night, *RUN, largest_file=largest_file)) == 1
    night.assert_recovers()


def test_two_runs_started_at_once(night):
    night.rewind()
    with night.polled():
        codes = [child.finish(run) for run in [child.start(night, *RUN), child.start(night, *RUN)]]

    assert codes == [1, 1]
    assert night.through_the_catalog() == night.after
    assert night.dq("incidents", "--json").out.count("crashed") == 0
    night.assert_recovers()


@pytest.mark.parametrize("command", [RUN, ("status",)])
def test_a_deleted_catalog(night, command):
    night.rewind()
    (night.warehouse / "catalog.duckdb").unlink()

    night.dq(*command)

    night.assert_recovers()


def test_a_file_that_is_still_being_written(story, monkeypatch):
    story.source("sales", "columns: {id: text, units: integer}\nkey: [id]\nsettle: 1m")
    file, rest = story.write("landing/sales/a.csv", "id,units\na,1\nb,2"), ["5\nc,", "3\n"]

    def the_sender_goes_on(seconds):
        if rest and seconds > 1:
            with file.open("a") as growing:
                growing.write(rest.pop(0))

    monkeypatch.setattr("time.sleep", the_sender_goes_on)

    assert story.run().troubles == []
    assert story.rows("bronze.sales", "id, units") == [("a", 1), ("b", 25), ("c", 3)]
