"""The incident rules, told with recorded results in place of runs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from dq_assets.core.decisions import Decision, DecisionKind
from dq_assets.core.errors import UsageError
from dq_assets.core.incidents import Failure
from dq_assets.core.names import TableName
from dq_assets.core.results import CheckResult, Finding, Numbers, Outcome, Status, TableResult
from dq_assets.oncall import clocks, failures, incidents
from dq_assets.oncall.desk import Desk
from dq_assets.project.project import Project
from dq_assets.state.results import Recorded
from dq_assets.state.store import State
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
def desk(kiosk_project, state, monkeypatch):
    monkeypatch.setattr(incidents, "by_rules", lambda desk, failure: f"as of {desk.now:%H:%M}")
    with state.db.transaction():
        for table in ("incidents", "outbox", "check_results", "table_results", "decisions", "bookmarks"):
            state.db.execute(f"delete from {table}")
        yield Desk(kiosk_project, state, FRIDAY)


def recorded(desk, *checks, table=SILVER, status=None, corrected=False):
    status = Status(status or ("held" if any(check.blocks for check in checks) else "published"))
    result = TableResult(table, status, 1, None, checks=checks, corrected=corrected)
    return Recorded("run", "prod", desk.business_day, desk.now, result)


def record(desk, *checks, **result):
    desk.state.results.add(recorded(desk, *checks, **result))
    failures.read_results(desk)


def states(desk):
    return [incident.state for incident in desk.incidents.all()]


def only(desk):
    [incident] = desk.incidents.all()
    return incident


def told(desk):
    return [message.kind for message in {q.message.id: q.message for q in desk.outbox.waiting()}.values()]


def after(desk, **time):
    desk.now = FRIDAY + timedelta(**time)
    incidents.escalate(desk)
    return only(desk).escalated_to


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
def test_what_the_next_result_does_to_an_incident(desk, first, then, expected, messages):
    record(desk, first)
    record(desk, then)

    assert (states(desk), told(desk)) == (expected, messages.split())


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
def test_an_incident_lasts_while_one_of_its_causes_does(desk, name, outcome, segments, count):
    record(desk, check(name, outcome, "a", "b"))
    record(desk, check(name, outcome, *segments))

    assert states(desk) == ["resolved"] * (count - 1) + ["open"]


@pytest.mark.parametrize(
    ("name", "status", "state_then"),
    [("build", "held", "resolved"), ("build", "skipped", "open"), ("positive", "held", "open")],
)
def test_a_hold_shows_that_the_table_builds_and_no_more(desk, name, status, state_then):
    record(desk, check(name, "block"))
    record(desk, status=status)

    assert states(desk) == [state_then]


def test_a_bad_join_is_one_incident_until_only_part_of_it_is_mended(desk):
    conserved, row_count, unique = (check(name, "block") for name in ("conserved", "row_count", "unique"))
    record(desk, row_count, unique, table=GOLD)
    assert only(desk).check == "unique"

    record(desk, conserved, row_count, check("unique", "pass"), table=GOLD)
    assert [(i.check, i.state) for i in desk.incidents.all()] == [("unique", "resolved"), ("row_count", "open")]


@pytest.mark.parametrize("name", ["volume", "row_count", "conserved", "unique"])
def test_rows_that_are_lost_through_one_fault_are_one_incident(desk, name):
    table = SILVER if name == "volume" else GOLD
    failures._read(desk, recorded(desk, check("loss", "block"), check(name, "block"), table=table))
    assert only(desk).check == name

    failures._read(desk, recorded(desk, check("loss", "block"), check(name, "warn"), table=table))
    assert {i.check for i in desk.incidents.unresolved() if i.blocks} == {"loss"}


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
def test_a_warning_is_told_again_when_it_has_grown_well_past_what_was_told(desk, nights, messages):
    for night in nights:
        record(desk, night)

    assert (states(desk), told(desk)) == (["open"], ["incident"] * messages)


def test_no_release_is_offered_while_unique_forbids_it(desk):
    releasable = replace(BLOCK, releasable=True, remedy="dq release")
    record(desk, releasable, check("unique", "block"))
    assert "Clear the check `unique` first" in desk.incidents.all()[0].failure.result.remedy

    record(desk, releasable, check("unique", "pass"))
    assert desk.incidents.all()[0].failure.result.remedy == "dq release"


def test_a_correction_on_the_way_ends_nothing_but_a_held_result_after_one_counts(desk):
    record(desk, BLOCK, corrected=True)
    record(desk, corrected=True)

    assert states(desk) == ["open"]


def test_a_table_or_check_that_has_left_the_project_has_no_incident(desk):
    record(desk, BLOCK, table=TableName("gold.gone"))
    assert states(desk) == []

    for table, name in ((TableName("gold.gone"), "unique"), (SILVER, "gone"), (None, "crashed")):
        incidents.report(desk, Failure(table, check(name, "block")), "data-lead")
    failures.read_results(desk)
    assert states(desk) == ["resolved", "resolved", "open"]


@pytest.mark.parametrize(("result", "holds"), [(OVERDUE, (SILVER, GOLD)), (check("arrival", "warn"), ())])
def test_a_warning_holds_up_other_tables_only_if_they_wait(desk, result, holds):
    failures.read_arrivals(desk, {BRONZE: result})
    assert only(desk).failure.holds == holds

    record(desk, result, table=BRONZE)
    assert only(desk).failure.holds == holds


def test_only_a_run_brings_a_new_diagnosis(desk):
    record(desk, MISSING, table=BRONZE)
    desk.now += timedelta(minutes=5)

    failures.read_arrivals(desk, {BRONZE: MISSING})
    assert (only(desk).by_rules, only(desk).failure.run_id) == ("as of 08:00", "run")
    record(desk, MISSING, table=BRONZE)
    assert only(desk).by_rules == "as of 08:05"


def test_the_monitor_makes_an_incident_worse_but_never_better(desk):
    for result in (LATE, check("arrival", "note", waits=True)):
        failures.read_arrivals(desk, {BRONZE: result})
    assert states(desk) == []

    for result in (OVERDUE, MISSING, OVERDUE, LATE):
        failures.read_arrivals(desk, {BRONZE: result})
    assert (only(desk).state, only(desk).blocks) == ("open", True)


@pytest.mark.parametrize("then", [LATE, check("arrival", "skip")])
def test_one_outage_is_one_incident_and_a_late_file_the_next_day_is_another(desk, then):
    for result in (OVERDUE, then, LATE):
        record(desk, result, table=BRONZE)
    assert states(desk) == ["resolved"]

    desk.now += timedelta(days=1)
    for _ in range(2):
        record(desk, LATE, table=BRONZE)
    assert states(desk) == ["resolved", "open"]


def test_a_file_that_is_late_again_on_the_same_day_is_told_again(desk):
    for result in (LATE, check("arrival", "pass"), LATE):
        record(desk, result, table=BRONZE)

    assert states(desk) == ["resolved", "open"]


def test_a_late_file_does_not_hide_a_missing_one(desk):
    record(desk, replace(OVERDUE, findings=LATE.findings + OVERDUE.findings), table=BRONZE)

    assert only(desk).failure.causes == failures.MISSING


@pytest.mark.parametrize(("outcome", "checks"), [("block", ["schema"]), ("warn", ["schema", "arrival"])])
def test_only_a_file_that_was_refused_explains_a_missing_one(desk, outcome, checks):
    record(desk, MISSING, check("schema", outcome), table=BRONZE)

    assert [incident.check for incident in desk.incidents.all()] == checks


def test_whoever_rolled_back_has_acknowledged_that_and_nothing_else(desk):
    desk.state.decisions.add(Decision(DecisionKind.ROLLBACK, SILVER, "night shift", FRIDAY, "wrong"))
    record(desk, check("rollback", "block"), BLOCK)

    assert [incident.acknowledged_by for incident in desk.incidents.all()] == ["night shift", None]


def test_an_unanswered_page_goes_up_a_step_every_quarter_hour_and_keeps_its_time_to_fix(desk):
    record(desk, BLOCK)

    assert [len(after(desk, minutes=minutes)) for minutes in (14, 15, 29, 30, 45)] == [0, 1, 1, 2, 2]
    assert (only(desk).escalated_to, only(desk).fix_clock) == (("data-oncall", "data-lead"), only(desk).due_at)
    assert "For data-lead: nobody has acknowledged it" in desk.outbox.waiting()[-1].message.text


def test_an_acknowledgement_counts_once_and_leaves_the_time_to_fix(desk):
    record(desk, BLOCK)
    for who in ("first", "second"):
        incidents.acknowledge(desk, only(desk), who)

    assert (only(desk).acknowledged_by, told(desk).count("acknowledged")) == ("first", 1)
    assert [len(after(desk, minutes=minutes)) for minutes in (239, 240, 479, 480)] == [0, 1, 1, 2]
    assert "For data-lead: it was to be fixed by 08:00" in desk.outbox.waiting()[-1].message.text


def test_an_incident_whose_owner_has_gone_does_not_stop_the_others(desk):
    for name, owner in (("one", "disbanded"), ("other", "sales-oncall")):
        incidents.report(desk, Failure(None, check(name, "block")), owner)
    desk.now += timedelta(minutes=15)

    incidents.escalate(desk)

    assert [incident.escalated_to for incident in desk.incidents.all()] == [(), ("data-oncall",)]


def test_an_incident_is_found_however_its_number_is_typed(desk):
    record(desk, BLOCK)
    incident = only(desk)

    assert incidents.find(desk, f" {incident.id} ") == incidents.find(desk, f"#{incident.number}") == incident
    for typed in ("x", "0"):
        with pytest.raises(UsageError, match=incident.id):
            incidents.find(desk, typed)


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
