"""The incident rules, told with recorded results in place of runs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from dq_assets.core.decisions import Rollback
from dq_assets.core.errors import UsageError
from dq_assets.core.incidents import Failure
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Finding, Numbers, Outcome, Status, TableResult
from dq_assets.oncall import clocks, failures, incidents
from dq_assets.oncall.context import OnCallContext
from dq_assets.project.project import Project
from dq_assets.state.results import Recorded
from dq_assets.state.store import State
from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import Kiosk

BRONZE, SILVER, GOLD = map(TableName, ["bronze.sales", "silver.sales", "gold.daily"])
FRIDAY = datetime(2025, 6, 13, 8, tzinfo=UTC)


def check(name, outcome, *segments, value="", waits=False):
    findings = tuple(Finding(Outcome(outcome), "found", None, segment, value) for segment in segments or [""])
    return CheckResult(name, {"positive": "rule"}.get(name, name), Outcome(outcome), "found", findings, waits=waits)


BLOCK, WARN = check("positive", "block"), check("positive", "warn")
OVERDUE, MISSING = check("arrival", "warn", waits=True), check("arrival", "block", waits=True)
LATE = check("arrival", "warn", value="late")


def unheard_kiosk(folder, settings=""):
    """Messages are only queued here, so nothing has to listen."""
    kiosk = Kiosk(folder, SimpleNamespace(url=lambda name: f"http://127.0.0.1/{name}"))
    kiosk.configure(settings, pager="{type: pagerduty, routing_key: unused, url: 'http://127.0.0.1/pager'}")
    return kiosk


@pytest.fixture(scope="module")
def kiosk_project(tmp_path_factory):
    return Project.load(unheard_kiosk(tmp_path_factory.mktemp("rules")).folder)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    state = State.in_folder(tmp_path_factory.mktemp("state"))
    yield state
    state.close()


@pytest.fixture
def oncall(kiosk_project, state, monkeypatch):
    monkeypatch.setattr(incidents, "by_rules", lambda oncall, failure: f"as of {oncall.now:%H:%M}")
    with state.db.transaction():
        for table in ("incidents", "outbox", "check_results", "table_results", "decisions", "bookmarks"):
            state.db.execute(f"delete from {table}")
        yield OnCallContext(kiosk_project, state, FRIDAY)


def recorded(oncall, *checks, table=SILVER, status=None, corrected=False):
    status = Status(status or ("held" if any(check.blocks for check in checks) else "published"))
    result = TableResult(table, status, 1, None, checks=checks, corrected=corrected)
    return Recorded("run", "prod", oncall.business_day, oncall.now, result)


def record(oncall, *checks, **result):
    oncall.state.results.add(recorded(oncall, *checks, **result))
    failures.read_results(oncall)


def states(oncall):
    return [incident.state for incident in oncall.incidents.all()]


def only(oncall):
    [incident] = oncall.incidents.all()
    return incident


def told(oncall):
    return [message.kind for message in {q.message.id: q.message for q in oncall.outbox.waiting()}.values()]


def after(oncall, **time):
    oncall.now = FRIDAY + timedelta(**time)
    incidents.escalate(oncall)
    return only(oncall).escalated_to


@pytest.mark.parametrize(
    ("first", "then", "expected", "messages"),
    [
        (BLOCK, BLOCK, ["open"], "incident"),
        (WARN, BLOCK, ["open"], "incident incident"),
        (BLOCK, WARN, ["resolved", "open"], "incident resolved incident"),
        (BLOCK, check("positive", "pass"), ["resolved"], "incident resolved"),
        (WARN, check("positive", "note"), ["resolved"], "incident resolved"),
        (WARN, check("positive", "skip"), ["open"], "incident"),
        (BLOCK, check("positive", "skip"), ["resolved"], "incident resolved"),
        (WARN, check("unique", "pass"), ["open"], "incident"),
    ],
)
def test_what_the_next_result_does_to_an_incident(oncall, first, then, expected, messages):
    record(oncall, first)
    record(oncall, then)

    assert (states(oncall), told(oncall)) == (expected, messages.split())


@pytest.mark.parametrize(
    ("name", "outcome", "segments", "count"),
    [
        ("positive", "block", ["b", "c"], 1),
        ("positive", "block", ["c"], 2),
        ("positive", "block", ["c", ""], 1),
        ("unique", "block", ["c"], 1),
        ("unique", "warn", ["c"], 2),
    ],
)
def test_an_incident_lasts_while_one_of_its_causes_does(oncall, name, outcome, segments, count):
    record(oncall, check(name, outcome, "a", "b"))
    record(oncall, check(name, outcome, *segments))

    assert states(oncall) == ["resolved"] * (count - 1) + ["open"]


@pytest.mark.parametrize(
    ("name", "status", "state_then"),
    [("build", "held", "resolved"), ("build", "skipped", "open"), ("positive", "held", "open")],
)
def test_a_hold_shows_that_the_table_builds_and_no_more(oncall, name, status, state_then):
    record(oncall, check(name, "block"))
    record(oncall, status=status)

    assert states(oncall) == [state_then]


def test_a_bad_join_is_one_incident_until_only_part_of_it_is_mended(oncall):
    conserved, row_count, unique = (check(name, "block") for name in ("conserved", "row_count", "unique"))
    record(oncall, row_count, unique, table=GOLD)
    assert only(oncall).check == "unique"

    record(oncall, conserved, row_count, check("unique", "pass"), table=GOLD)
    assert [(i.check, i.state) for i in oncall.incidents.all()] == [("unique", "resolved"), ("row_count", "open")]


@pytest.mark.parametrize("name", ["volume", "row_count", "conserved", "unique"])
def test_rows_that_are_lost_through_one_fault_are_one_incident(oncall, name):
    table = SILVER if name == "volume" else GOLD
    failures._read(oncall, recorded(oncall, check("loss", "block"), check(name, "block"), table=table))
    assert only(oncall).check == name

    failures._read(oncall, recorded(oncall, check("loss", "block"), check(name, "warn"), table=table))
    assert {i.check for i in oncall.incidents.unresolved() if i.blocks} == {"loss"}


def rows(failed, of):
    return replace(WARN, failed_records=failed, passed_records=of - failed)


def total(value):
    return replace(WARN, numbers=Numbers(value, 100))


@pytest.mark.parametrize(
    ("nights", "messages"),
    [
        ([rows(1, 1000), rows(1000, 1000), rows(1000, 1000)], 2),
        ([rows(200, 1000), rows(1000, 1000)], 2),
        ([rows(1, 1000), rows(2, 1000), rows(9, 1000)], 1),
        ([rows(failed, 1000) for failed in range(1, 30)], 2),
        ([rows(1, 1000), rows(500, 1000), rows(1, 1000), rows(500, 1000)], 2),
        ([total(97), total(94), total(47), total(40)], 2),
        ([check("positive", "warn", *segments) for segments in ("a", "ab", "a", "ba")], 2),
        ([replace(rows(failed, 1000), outcome=Outcome.BLOCK) for failed in (1, 1000)], 1),
    ],
)
def test_a_warning_is_told_again_when_it_has_grown_well_past_what_was_told(oncall, nights, messages):
    for night in nights:
        record(oncall, night)

    assert (states(oncall), told(oncall)) == (["open"], ["incident"] * messages)


def test_no_release_is_offered_while_unique_forbids_it(oncall):
    releasable = replace(BLOCK, releasable=True, remedy="dq release")
    record(oncall, releasable, check("unique", "block"))
    assert "`unique` first" in oncall.incidents.all()[0].failure.result.remedy

    record(oncall, releasable, check("unique", "pass"))
    assert oncall.incidents.all()[0].failure.result.remedy == "dq release"


def test_a_correction_on_the_way_ends_nothing_but_a_held_result_after_one_counts(oncall):
    record(oncall, BLOCK, corrected=True)
    record(oncall, corrected=True)

    assert states(oncall) == ["open"]


def test_a_table_or_check_that_has_left_the_project_has_no_incident(oncall):
    record(oncall, BLOCK, table=TableName("gold.gone"))
    assert states(oncall) == []

    for table, name in ((TableName("gold.gone"), "unique"), (SILVER, "gone"), (None, "crashed")):
        incidents.report(oncall, Failure(table, check(name, "block")), "data-lead")
    failures.read_results(oncall)
    assert states(oncall) == ["resolved", "resolved", "open"]


@pytest.mark.parametrize(("result", "holds"), [(OVERDUE, (SILVER, GOLD)), (check("arrival", "warn"), ())])
def test_a_warning_holds_up_other_tables_only_if_they_wait(oncall, result, holds):
    failures.read_arrivals(oncall, {BRONZE: result})
    assert only(oncall).failure.holds == holds

    record(oncall, result, table=BRONZE)
    assert only(oncall).failure.holds == holds


def test_only_a_run_brings_a_new_diagnosis(oncall):
    record(oncall, MISSING, table=BRONZE)
    oncall.now += timedelta(minutes=5)

    failures.read_arrivals(oncall, {BRONZE: MISSING})
    assert (only(oncall).by_rules, only(oncall).failure.run_id) == ("as of 08:00", "run")
    record(oncall, MISSING, table=BRONZE)
    assert only(oncall).by_rules == "as of 08:05"


def test_the_monitor_makes_an_incident_worse_but_never_better(oncall):
    for result in (LATE, check("arrival", "note", waits=True)):
        failures.read_arrivals(oncall, {BRONZE: result})
    assert states(oncall) == []

    for result in (OVERDUE, MISSING, OVERDUE, LATE):
        failures.read_arrivals(oncall, {BRONZE: result})
    assert (only(oncall).state, only(oncall).blocks) == ("open", True)


@pytest.mark.parametrize("then", [LATE, check("arrival", "skip")])
def test_one_outage_is_one_incident_and_a_late_file_the_next_day_is_another(oncall, then):
    for result in (OVERDUE, then, LATE):
        record(oncall, result, table=BRONZE)
    assert states(oncall) == ["resolved"]

    oncall.now += timedelta(days=1)
    for _ in range(2):
        record(oncall, LATE, table=BRONZE)
    assert states(oncall) == ["resolved", "open"]


def test_a_file_that_is_late_again_on_the_same_day_is_told_again(oncall):
    for result in (LATE, check("arrival", "pass"), LATE):
        record(oncall, result, table=BRONZE)

    assert states(oncall) == ["resolved", "open"]


def test_a_late_file_does_not_hide_a_missing_one(oncall):
    record(oncall, replace(OVERDUE, findings=LATE.findings + OVERDUE.findings), table=BRONZE)

    assert only(oncall).failure.causes == failures.MISSING


@pytest.mark.parametrize(("outcome", "checks"), [("block", ["schema"]), ("warn", ["schema", "arrival"])])
def test_only_a_file_that_was_refused_explains_a_missing_one(oncall, outcome, checks):
    record(oncall, MISSING, check("schema", outcome), table=BRONZE)

    assert [incident.check for incident in oncall.incidents.all()] == checks


def test_whoever_rolled_back_has_acknowledged_that_and_nothing_else(oncall):
    oncall.state.decisions.add(Rollback(SILVER, "night shift", FRIDAY, "wrong"))
    record(oncall, check("rollback", "block"), BLOCK)

    assert [incident.acknowledged_by for incident in oncall.incidents.all()] == ["night shift", None]


def test_an_unanswered_page_goes_up_a_step_every_quarter_hour_and_keeps_its_time_to_fix(oncall):
    record(oncall, BLOCK)

    assert [len(after(oncall, minutes=minutes)) for minutes in (14, 15, 29, 30, 45)] == [0, 1, 1, 2, 2]
    assert (only(oncall).escalated_to, only(oncall).fix_clock) == (("data-oncall", "data-lead"), only(oncall).due_at)
    assert mentions(oncall.outbox.waiting()[-1].message.text, "data-lead", "acknowledged")


def test_an_acknowledgement_counts_once_and_leaves_the_time_to_fix(oncall):
    record(oncall, BLOCK)
    for who in ("first", "second"):
        incidents.acknowledge(oncall, only(oncall), who)

    assert (only(oncall).acknowledged_by, told(oncall).count("acknowledged")) == ("first", 1)
    assert [len(after(oncall, minutes=minutes)) for minutes in (239, 240, 479, 480)] == [0, 1, 1, 2]
    assert mentions(oncall.outbox.waiting()[-1].message.text, "data-lead", "fixed", "08:00")


def test_an_incident_whose_owner_has_gone_does_not_stop_the_others(oncall):
    for name, owner in (("one", "disbanded"), ("other", "sales-oncall")):
        incidents.report(oncall, Failure(None, check(name, "block")), owner)
    oncall.now += timedelta(minutes=15)

    incidents.escalate(oncall)

    assert [incident.escalated_to for incident in oncall.incidents.all()] == [(), ("data-oncall",)]


def test_an_incident_is_found_however_its_number_is_typed(oncall):
    record(oncall, BLOCK)
    incident = only(oncall)

    assert incidents.find(oncall, f" {incident.id} ") == incidents.find(oncall, f"#{incident.number}") == incident
    for typed in ("x", "0"):
        with pytest.raises(UsageError, match=incident.id):
            incidents.find(oncall, typed)


@pytest.mark.parametrize(("name", "days"), [("positive", 3), ("unique", 3), ("volume", 5), ("arrival", 5)])
def test_a_warning_has_working_days_to_be_fixed_and_needs_no_answer(kiosk_project, name, days):
    assert clocks.fix_by(kiosk_project, check(name, "warn"), FRIDAY) == FRIDAY + timedelta(days)
    assert clocks.acknowledge_by(kiosk_project, check(name, "warn"), FRIDAY) is None


def test_working_days_are_those_of_the_sla_less_holidays_and_closures(tmp_path):
    events = "[{name: Stocktake, from: 2025-06-16, closed: true}, {name: Sale, from: 2025-06-17}]"
    kiosk = unheard_kiosk(tmp_path, f"calendar: {{holidays: US, events: {events}}}")
    kiosk.edit("dq.yaml", "sla: {", "sla: {days: [mon, tue, thu, fri, sat], ")
    project = Project.load(tmp_path)

    days = [FRIDAY.date() + timedelta(n) for n in range(8)]
    assert [day.day for day in days if clocks.is_working_day(project, day)] == [13, 14, 17, 20]
