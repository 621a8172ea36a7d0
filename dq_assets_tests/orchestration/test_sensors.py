import time

import dagster as dg
import pytest

from dq_assets.app.commands.run import open_run
from dq_assets.pipeline.build_table import build_table
from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project
from dq_assets_tests.orchestration.location import Location, announced


def run_that_dies(story, run_id=None):
    """Gets as far as bronze, and leaves the record that SIGKILL would."""
    project = Project.load(story.folder)
    with open_run(project, run_id=run_id) as run:
        build_table(project.sources[0], run)
    with open_state(project) as state:
        state.db.execute("update runs set finished_at = null where run_id = ?", run.id)


@pytest.fixture
def later(monkeypatch):
    def move_the_clock(seconds):
        now = time.time()
        monkeypatch.setattr(time, "time", lambda: now + seconds)

    return move_the_clock


def test_a_delivery_is_announced_once_and_runs_the_job_once(stock):
    location = Location(stock)

    first, second = location.tick(), location.tick()
    location.run()
    idle = location.tick()

    assert (announced(first), len(first.run_requests)) == (["landing.stock"], 1)
    assert not any([second.run_requests, second.asset_events, idle.run_requests, idle.asset_events])

    stock.deliver("stock/stock.csv", "sku,qty / A,1 / B,2", "2025-06-04T02:00")
    again = location.tick()
    assert (announced(again), len(again.run_requests)) == (["landing.stock"], 1)


def test_a_delivery_that_another_run_took_is_still_announced(stock):
    stock.run()

    tick = Location(stock).tick()

    assert (announced(tick), tick.run_requests) == (["landing.stock"], [])


def test_a_file_taken_away_or_half_written_is_no_delivery(stock):
    location, stray = Location(stock), stock.deliver("stock/stray.csv", "sku,qty")
    location.tick()
    stray.unlink()
    stock.deliver("stock/next.csv.part", "sku,qty")

    assert announced(location.tick()) == []


def test_a_held_file_is_run_again_only_after_an_edit(stock, later):
    stock.deliver("stock/stock.csv", "sku,qty / A,many")
    location = Location(stock)
    location.tick()
    assert not location.run().result.success

    later(7200)
    assert not location.tick().run_requests

    stock.edit("sources/stock.yaml", "qty: integer", "qty: text")
    assert [len(location.tick().run_requests) for _ in range(2)] == [1, 0]
    assert location.run().result.success
    stock.edit("models/gold/stock.sql", "sku, qty", "qty, sku")
    assert not location.tick().run_requests, "with nothing held, an edit waits for the next run"


def test_a_killed_run_is_tried_again_with_growing_pauses(stock, later):
    location = Location(stock)
    location.tick()

    run_that_dies(stock)
    assert location.tick().run_requests
    run_that_dies(stock)
    assert not location.tick().run_requests
    later(121)
    assert location.tick().run_requests

    stock.run("2025-06-03T04:00", "--select", "silver.stock")
    later(7200)
    assert location.tick().run_requests, "gold has not been through the gate since"
    location.run()
    later(7200)
    assert not location.tick().run_requests


def test_a_run_that_never_began_is_asked_for_again(stock, later):
    location = Location(stock)
    location.tick()

    later(61)
    assert location.tick().run_requests


def test_no_run_is_asked_for_while_one_is_under_way_or_starting(stock):
    location = Location(stock)
    with open_run(Project.load(stock.folder)):
        assert "under way" in location.tick().skip_message
    location.instance.add_run(dg.DagsterRun("dq_nightly", status=dg.DagsterRunStatus.STARTING))

    assert "start" in location.tick().skip_message


def test_the_monitor_frees_the_queue_of_dead_runs_only(stock, later):
    location = Location(stock)
    dead, young, foreign = (
        location.instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTED))
        for job in ("dq_nightly", "dq_nightly", "theirs")
    )
    for run in (young, foreign):
        location.instance.report_engine_event("started", run)

    def failed():
        location.tick("dq_monitor")
        return [location.instance.get_run_by_id(run.run_id).is_failure for run in (dead, young, foreign)]

    with open_run(Project.load(stock.folder), run_id=dead.run_id):
        assert failed() == [False, False, False]
    run_that_dies(stock, dead.run_id)
    assert failed() == [True, False, False]
    later(601)
    assert failed() == [True, True, False]


def test_the_monitor_opens_an_incident_for_a_missing_file(stock, monkeypatch):
    stock.append("sources/stock.yaml", 'arrives: {by: "0 3 * * *"}')
    stock.run()
    monkeypatch.setenv("DQ_NOW", "2025-06-04T05:30")

    Location(stock).tick("dq_monitor")

    assert ("bronze.stock", "arrival") in [(i["table"], i["check"]) for i in stock.dq("incidents", "--json").json]
