"""A cron expression falls due at the same moments for dq and for Dagster's scheduler."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import dagster as dg
import pytest
from dagster._utils.schedules import schedule_execution_time_iterator

from dq_assets import build_definitions
from dq_assets.core.cron import ticks
from dq_assets.orchestration.cron import DagsterCron

NEW_YORK = ZoneInfo("America/New_York")
FORMS = (
    ["0", "30", "*/20", "5/30", "10-10", "0,45"],
    ["3", "1", "2", "*", "*/2", "1-3", "0-23", "22/1", "0"],
    ["*", "*", "*", "1", "31", "*/2", "1-31", "L", "LW", "1,L", "2/10"],
    ["*", "*", "*", "mar,nov", "*/2", "3-11"],
    ["*", "*", "*", "1-5", "7", "0-7", "sun", "*/2", "1/2", "5-7", "5L", "0#2", "7#1", "1#5", "1,5#2"],
)


def dagsters(cron, zone, start):
    return (at.astimezone(UTC) for at in schedule_execution_time_iterator(start.timestamp() + 1, cron, zone.key))


@pytest.mark.parametrize(
    ("zone", "eve_of_change"),
    [("America/New_York", "2025-03-08"), ("America/New_York", "2025-11-01"), ("Europe/Berlin", "2025-10-25")],
)
def test_dagster_is_given_an_expression_with_dqs_ticks(zone, eve_of_change):
    choose, zone = random.Random(eve_of_change).choice, ZoneInfo(zone)
    start = datetime.fromisoformat(eve_of_change).replace(hour=20, tzinfo=UTC)
    for _ in range(60):
        cron = " ".join(map(choose, FORMS))
        given, ours = DagsterCron.of(cron), list(islice(ticks(cron, zone, start), 12))

        assert list(islice(ticks(cron, zone, ours[-1], reverse=True), 11)) == ours[-2::-1], cron
        if given.exact:
            assert list(islice(dagsters(given.text, zone, start), 12)) == ours, cron
        else:
            assert [next(dagsters(given.text, zone, at - timedelta(minutes=1))) for at in ours[:3]] == ours[:3], cron


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 3 * * 5L", [27]),
        ("0 3 LW * *", [30]),
        ("0 3 */2 * 1-5", [3, 5, 9, 11, 13, 17, 19, 23, 25, 27]),
        ("0 3 1 * mon", [1, 2, 9, 16, 23, 30]),
    ],
)
def test_a_schedule_that_dagster_cannot_write_still_runs_on_its_days(story, cron, days):
    story.settings(f"schedule: '{cron}'")
    story.source("sales", f"columns: {{id: text}}\nkey: [id]\narrives: {{by: '{cron}'}}")
    schedule = build_definitions(story.folder).resolve_schedule_def("dq_nightly_schedule")
    first = datetime(2025, 6, 1, tzinfo=NEW_YORK)

    def in_june(moments):
        return list(takewhile(lambda at: at.month == 6, moments))

    def runs(at):
        return schedule.evaluate_tick(dg.build_schedule_context(scheduled_execution_time=at)).run_requests

    assert [at.day for at in in_june(dagsters(schedule.cron_schedule, NEW_YORK, first)) if runs(at)] == days
    assert [at.day for at in in_june(ticks(cron, NEW_YORK, first))] == days
