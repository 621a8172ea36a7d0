"""Tables in a database, as Dagster's assets."""

from datetime import datetime
from zoneinfo import ZoneInfo

from dq_assets.app.queries.backlog import backlog
from dq_assets.project.project import Project
from dq_assets_tests.databases.mart import Mart
from dq_assets_tests.databases.test_publishing import sales
from dq_assets_tests.orchestration.location import Location
from dq_assets_tests.story import ZONE


def test_a_failing_watched_table_says_that_it_is_not_gated_and_gold_is_still_copied(story, duck):
    mart = Mart(story, duck, days=2).watch()
    sales(story)
    duck.do("update mart.orders set units = 0")
    ran = Location(story).run("2025-06-03T05:00")
    assert not ran.checks["watched.orders", "units_positive"].passed
    assert "not gated" in ran.checks["watched.orders", "dq_status"].description
    assert "publish.bi" in ran.materialized and "watched.orders" not in ran.materialized
    assert ("watched.orders", "units_positive") in mart.incidents


def test_a_run_is_owed_at_each_deadline_and_again_while_the_table_is_late(story, duck):
    mart, project = Mart(story, duck, days=2).watch(), Project.load(story.folder)

    def is_owed(time):
        now = datetime.fromisoformat(f"2025-06-04T{time}").replace(tzinfo=ZoneInfo(ZONE))
        return backlog(project, project.tables, now).pull_is_due

    assert (is_owed("02:59"), is_owed("03:00")) == (False, True)
    assert mart.story.run("2025-06-04T03:00").status("watched.orders") == "waiting"
    assert (is_owed("03:05"), is_owed("03:10")) == (False, True)
