"""What a table's result says for each way that the gate can end."""

from dataclasses import replace
from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest

from dq_assets.core.decisions import Rollback
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Outcome, Status, TableResult
from dq_assets.pipeline import outcomes
from dq_assets.pipeline.planning.bronze import BronzePlan
from dq_assets.pipeline.planning.model import ModelPlan
from dq_assets.pipeline.planning.plan import Correction
from dq_assets.state.versions import Version
from dq_assets_tests.messages import mentions

TABLE = TableName("gold.daily")
SERVED = Version(TABLE, 3)
BLOCKS = CheckResult("volume", "volume", Outcome.BLOCK, "too few.", releasable=True, remedy="Release it")
WARNS = CheckResult("share", "share", Outcome.WARN, "odd")
WAITS = CheckResult("arrival", "arrival", Outcome.NOTE, "due soon", waits=True)
MISSING = replace(WAITS, outcome=Outcome.BLOCK)
ROLLBACK = Rollback(TABLE, "sales", datetime(2025, 6, 3, tzinfo=UTC), "wrong", "rollback to 2")


def result(status, **more):
    return replace(TableResult(TABLE, Status(status), 3, date(2025, 6, 3), 30, message="Why."), **more)


def refused(checks, kind=ModelPlan, served=SERVED, new=True, correcting=False):
    record = SimpleNamespace(served=lambda table: served)
    plan = kind(SimpleNamespace(name=TABLE), record, ROLLBACK.at, correction=Correction({}) if correcting else None)
    return outcomes.refused(plan, new, checks)


@pytest.mark.parametrize(
    ("checks", "correcting", "status"),
    [
        ([WARNS], False, None),
        ([WARNS, WAITS], False, "waiting"),
        ([WAITS, BLOCKS], False, "held"),
        ([MISSING], False, "held"),
        ([MISSING], True, None),
        ([BLOCKS], True, "held"),
    ],
)
def test_what_stops_a_staged_version(checks, correcting, status):
    refusal = refused(checks, BronzePlan, correcting=correcting)

    assert (refusal and refusal.status) == status


def test_a_table_is_suspect_only_if_the_rows_that_failed_are_those_it_serves():
    assert refused([BLOCKS], new=False).suspect
    assert not refused([BLOCKS], new=True).suspect
    assert not refused([BLOCKS], new=False, kind=BronzePlan).suspect
    assert not refused([BLOCKS], new=False, served=Version(TABLE)).suspect


def test_the_message_names_all_that_holds_and_the_remedy_that_no_release_replaces():
    key = CheckResult("unique", "unique", Outcome.BLOCK, "twice", remedy="Mend it")

    assert mentions(refused([WAITS, BLOCKS, WARNS, key]).message, "volume: too few", "unique: twice", "Mend it")
    assert refused([WARNS, WAITS]).message == "arrival: due soon."
    assert refused([BLOCKS]).days_written == 0
    assert outcomes.of(SERVED, Status.PUBLISHED, [MISSING]).message == ""


def test_a_rollback_can_be_released_and_a_failed_build_cannot():
    pinned, failed = outcomes.pinned(SERVED, ROLLBACK), outcomes.failed(SERVED, "disk full")

    assert [(r.status, r.checks[0].releasable) for r in (pinned, failed)] == [("held", True), ("failed", False)]


def test_a_skipped_table_names_the_first_causes_and_not_the_tables_between():
    results = {"a": result("held"), "b": result("skipped", causes=("a",)), "c": result("unchanged")}
    run = SimpleNamespace(result_of=results.get, served=lambda name: SERVED)

    skipped = outcomes.skipped(SimpleNamespace(name=TABLE, stored_dependencies="bcd", checks=(), together=()), run)

    assert (skipped.status, skipped.causes, skipped.message) == ("skipped", ("a", "d"), "a is held, d is not built")
    assert outcomes.skipped(SimpleNamespace(name=TABLE, stored_dependencies="c", checks=(), together=()), run) is None


@pytest.mark.parametrize(
    ("own", "correction", "changes"),
    [
        ("published", "published", {}),
        ("published", "held", {}),
        ("unchanged", "unchanged", {}),
        ("unchanged", "held", {}),
        ("unchanged", "published", {"status": "published", "days_written": 2}),
        ("held", "published", {"corrected": True, "days_written": 2, "version": 4, "through": None, "rows": 20}),
        ("held", "unchanged", {"days_written": 2, "version": 4, "through": None, "rows": 20}),
    ],
)
def test_what_a_correction_adds_to_the_tables_own_result(own, correction, changes):
    correction = result(correction, version=4, through=None, rows=20, days_written=2)

    assert outcomes.for_the_whole_run(outcomes.after_correction(result(own), correction)) == replace(
        result(own), **changes
    )


def test_a_table_that_still_serves_what_was_taken_back_is_suspect_and_says_why():
    stuck = outcomes.after_correction(result("skipped"), result("held", message="unique: twice."))
    behind = outcomes.still_serving(result("held"), [ROLLBACK])

    assert stuck.suspect and mentions(stuck.message, "fails", "unique: twice")
    assert behind.suspect and mentions(behind.message, "taken back", "rollback to 2")
    assert outcomes.still_serving(result("held"), []) == result("held")
