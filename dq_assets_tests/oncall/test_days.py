"""`dq_days` says what became of each day, and the report and incidents say no more than it does."""

import re

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import DAILY, Sales
from dq_assets_tests.shop import day

pytestmark = pytest.mark.slow

BY_DAY = "grain: {key: [day], aggregates: silver.sales}\nday: day"
WHOLE = "grain: {key: [day], aggregates: silver.sales}"


def with_gold(story, settings="", gold=BY_DAY, days=28):
    story.settings("sla: {ready_by: '07:00'}")
    sales = Sales(story, f"{DAILY}\nvolume: {{by: [channel], warn: 10%, block: 30%}}\n{settings}")
    story.model("gold.daily", "select _day as day, sum(net) as net from silver.sales group by 1", gold)
    assert sales.history(days).troubles == []
    return sales


def at(night, time):
    return "--now", f"{day(night + 1)}T{time}"


def states(story, table, since=0):
    found = story.query(f"select day, state from dq_days where table_name = '{table}' and day >= '{day(since)}'")
    return {(when - day(0)).days: state for when, state in found}


def report(story, night, time="07:30"):
    return story.dq("report", "--json", *at(night, time)).json


def page(story, night, time="07:30"):
    story.dq("report", "--html", story.folder / "report.html", *at(night, time))
    return (story.folder / "report.html").read_text()


def unresolved(story):
    return story.query(
        "select table_name, check_name, severity from dq_incidents where state <> 'resolved' order by all"
    )


def alerts(story):
    return (story.folder / "warehouse/messages.jsonl").read_text().count('"kind": "incident"')


def test_history_is_unchecked_and_a_night_is_checked(story):
    sales = with_gold(story)
    sales.night(1, [*sales.rows(1), *sales.rows(2, "01:00", web=3)])

    for table in ("silver.sales", "gold.daily"):
        assert states(story, table, -2) == {
            -2: "unchecked",
            -1: "unchecked",
            0: "checked",
            1: "checked",
            2: "provisional",
        }
    counted = story.rows("silver.sales group by 1", "_day, count(*)")
    assert story.rows("dq_days where table_name = 'silver.sales'", "day, row_count") == counted
    assert report(story, 1)["verdict"]["tone"] == "good"


def test_a_feed_with_nothing_to_compare_with_is_not_called_checked(story):
    with_gold(story, days=1)

    verdict = report(story, 0)["verdict"]

    assert story.rows("dq_days", "table_name, state, unjudged[-1]")[-1] == ("silver.sales", "unchecked", "volume")
    assert verdict["tone"] == "warn" and mentions(verdict["detail"], "silver.sales", "could not be judged")
    assert "passed their checks" not in verdict["detail"]


@pytest.mark.parametrize("gold", [BY_DAY, WHOLE])
def test_a_day_that_never_came_is_missing_until_it_does(story, gold):
    sales = with_gold(story, gold=gold)
    sales.run(1, "06:30")
    assert states(story, "gold.daily", 1) == {1: "missing"}
    story.dq("release", "bronze.sales", "--reason", "the shop was shut", *at(1, "06:35"))
    sales.run(1, "06:40")

    told = report(story, 1)

    assert (told["verdict"]["tone"], told["ready_at"], told["met"]) == ("bad", None, False)
    assert "are missing" in told["verdict"]["headline"] and "can be used" not in page(story, 1)
    assert "MISSING" in story.dq("report", *at(1, "07:30")).out

    sales.night(2)
    assert states(story, "gold.daily", 1) == states(story, "silver.sales", 1) == {1: "missing", 2: "checked"}
    assert mentions(report(story, 2)["verdict"]["detail"], "Missing", str(day(1)), "gold.daily")
    assert mentions(story.dq("status").out, "Missing", str(day(1)))

    sales.deliver(1, at="23:00")
    sales.run(2, "05:00")
    assert states(story, "silver.sales", 1) == {1: "checked", 2: "checked"}
    assert "Missing" not in report(story, 2)["verdict"]["detail"]


def test_an_accepted_failure_stays_in_the_report_until_its_day_is_corrected(story):
    sales = with_gold(story)
    sales.night(1, sales.rows(1, store=40, web=30))
    assert states(story, "silver.sales", 1) == states(story, "gold.daily", 1) == {1: "held"}
    sales.release(1, "--who", "controller")
    sales.run(1, "05:00")

    told = report(story, 1)

    assert [(one["table"], one["check"], one["who"]) for one in told["accepted"]] == [
        ("silver.sales", "volume", "controller")
    ]
    assert told["verdict"]["tone"] == "warn" and "channel=web" in told["verdict"]["detail"]
    assert story.rows("dq_days where state = 'accepted'", "table_name, accepted") == [
        ("gold.daily", ["silver.sales: volume"]),
        ("silver.sales", ["volume"]),
    ]

    sales.night(2, [*sales.rows(2), *sales.rows(1, "23:00", web=1)])  # A late row does not make the day whole.
    assert mentions(report(story, 2)["verdict"]["detail"], "Accepted", str(day(1)))

    sales.deliver(1, at="23:00")
    sales.run(2, "05:00")
    assert states(story, "gold.daily", 1) == {1: "checked", 2: "checked"}


def test_a_rollback_brings_back_that_versions_record(story):
    sales = with_gold(story)
    sales.night(1, sales.rows(1, store=40, web=30))
    sales.release(1)
    sales.night(2)
    sales.deliver(1, at="23:00")
    sales.run(2, "05:00")

    story.dq("rollback", "silver.sales", "--reason", "doubt", *at(2, "05:30"))

    assert story.rows("dq_days where len(accepted) > 0", "table_name, day") == [
        ("gold.daily", day(1)),
        ("silver.sales", day(1)),
    ]
    assert states(story, "silver.sales", 1) == {1: "held", 2: "checked"}


@pytest.mark.parametrize("way_out", ["corrected", "released"])
@pytest.mark.parametrize("web", [42, 52])
def test_a_short_days_incident_stays_open_while_the_day_is_served(story, way_out, web):
    sales = with_gold(story)
    sales.night(1, sales.rows(1, store=40, web=web))
    sales.night(2)
    sales.night(3, [*sales.rows(3), *sales.rows(1, "23:00", web=1)])
    assert (unresolved(story), alerts(story)) == ([("silver.sales", "volume", "warn")], 1)

    if way_out == "corrected":
        sales.deliver(1, at="23:00")
    else:
        assert story.dq("release", "silver.sales", "--reason", "rain", *at(3, "04:30")).code == 0
    sales.run(3, "05:00")

    assert unresolved(story) == []


def test_a_second_short_day_is_told_and_outlives_the_correction_of_the_first(story):
    sales = with_gold(story)
    sales.night(1, sales.rows(1, store=40, web=45))
    sales.night(2)
    sales.night(3, sales.rows(3, store=31, web=60))
    sales.night(4)
    assert (len(unresolved(story)), alerts(story)) == (1, 2)

    sales.deliver(3, at="23:00")
    sales.run(4, "05:00")

    [(message,)] = story.query("select message from dq_incidents where state <> 'resolved'")
    assert str(day(1)) in message and str(day(3)) not in message


def test_a_warning_that_is_served_outlives_a_later_block(story):
    sales = with_gold(story)
    sales.night(1, sales.rows(1, store=40, web=45))
    sales.night(2, sales.rows(2, store=4, web=6))
    assert unresolved(story) == [("silver.sales", "volume", "block")]

    sales.deliver(2, at="05:00")
    sales.run(2, "05:10")

    assert unresolved(story) == [("silver.sales", "volume", "warn")]


def test_a_snooze_of_volume_does_not_silence_profile(story):
    sales = with_gold(story)
    story.dq("snooze", "silver.sales", "volume", "--until", "3d", "--reason", "known", *at(0, "09:00"))

    night = sales.night(1, sales.rows(1, net=3000, store=10, web=10))

    assert night.check("silver.sales", "profile")["outcome"] in ("warn", "block")
    assert [check for _, check, _ in unresolved(story)] == ["profile", "volume"]
    assert alerts(story) == 1


@pytest.mark.parametrize("fault", ["a bad cell", "a repeated key", "half a day"])
def test_after_a_rejection_the_incident_is_about_what_holds_the_table_now(story, fault):
    sales = with_gold(story)
    rows = sales.rows(1)
    faulty = {
        "a bad cell": [*rows, "x,never,web,1,1"],
        "a repeated key": [*rows, rows[0] + "0"],
        "half a day": rows[::2],
    }
    sales.night(1, faulty[fault])
    assert len(unresolved(story)) == 1

    story.dq("reject", f"landing/sales/{day(1)}.csv", "--reason", "garbled", *at(1, "06:00"))
    sales.run(1, "06:05")

    assert unresolved(story) == [("bronze.sales", "arrival", "block")]
    assert states(story, "gold.daily", 1) == {1: "missing"}


def test_a_release_is_refused_once_someone_has_rejected_the_file(story):
    sales = with_gold(story)
    sales.night(1, sales.rows(1)[::2])
    story.dq("reject", f"landing/sales/{day(1)}.csv", "--reason", "cut short", "--who", "first", *at(1, "04:05"))

    second = story.dq("release", "silver.sales", "--reason", "a slow day", "--who", "second", *at(1, "04:06"))

    assert second.code == 2 and mentions(second.err, "rejection", "by first")
    assert [decision["kind"] for decision in report(story, 1)["decisions"]] == ["reject"]


def test_the_report_is_served_and_sent_while_a_model_is_miswritten(story):
    sales = with_gold(story)
    story.model("silver.extra", "selct 1", "grain: {key: [one]}")
    sales.deliver(1)

    assert mentions(report(story, 0)["verdict"]["detail"], "passed their checks", "fault")
    story.dq("monitor", *at(1, "07:05"))
    assert f"Gold for {day(1)} NOT ready" in (story.folder / "warehouse/messages.jsonl").read_text()


def test_each_table_is_said_to_reach_its_own_day(story):
    sales = with_gold(story, gold=BY_DAY + "\nchecks: [{name: small, rule: net < 1100}]")
    story.model("gold.units", "select _day as day, sum(units) as units from silver.sales group by 1", BY_DAY)
    sales.night(1, sales.rows(1, net=12))

    detail = report(story, 1)["verdict"]["detail"]

    assert mentions(detail, "gold.daily through Monday 2 June", "gold.units through Tuesday 3 June")


def test_the_grid_shows_a_block_that_only_the_monitor_saw(story):
    sales = with_gold(story)
    story.dq("monitor", *at(1, "06:00"))
    sales.deliver(1, at="06:10")
    sales.run(1, "06:15")

    assert 'class="bad" title="3 Jun: arrival failed"' in page(story, 1)


def test_the_chart_shows_blocks_that_were_cleared(story):
    sales = with_gold(story)
    for night in (1, 2, 3):
        sales.night(night, sales.rows(night)[::2])
        sales.deliver(night, at="05:00")
        assert sales.run(night, "05:10").status("gold.daily") == "published"

    assert re.findall(r'<g class="bad"><title>(\d Jun: \d+) rows', page(story, 3)) == [
        f"{n} Jun: 50" for n in (3, 4, 5)
    ]


def test_a_snapshots_chart_has_every_night(story):
    story.source("list", "load: snapshot\ncolumns: {sku: integer}\nkey: [sku]")
    for night in range(1, 10):
        rows = 30 if night in (4, 6, 8) else 100
        story.deliver("list/all.csv", " / ".join(["sku", *map(str, range(rows))]), f"{day(night + 1)}T02:00")
        story.run(f"{day(night + 1)}T04:00")

    points = re.findall(r'<g class="(\w+)"><title>\d+ Jun: (\d+) rows', page(story, 9))

    assert points == [("bad", "30") if night in (4, 6, 8) else ("plain", "100") for night in range(1, 10)]


def test_three_false_alarms_bring_the_edit_that_ends_them(story):
    sales = with_gold(story)
    offers = []
    for night, web in ((1, 40), (2, 38), (3, 39)):
        assert sales.night(night, sales.rows(night, store=40, web=web)).blocked_by("silver.sales") == ["volume"]
        [blocking] = [one for one in story.dq("incidents", "--json").json if one["severity"] == "block"]
        offers.append(story.dq("triage", blocking["id"], "false-positive", *at(night, "04:02")).out)
        sales.release(night)
    assert ["sources/sales.yaml" in offer for offer in offers] == [False, False, True]

    story.edit("sources/sales.yaml", "block: 30%", re.search(r"block: \d+%", offers[-1])[0])

    assert sales.night(4, sales.rows(4, store=40, web=38)).status("gold.daily") == "published"


def close(story, *flags, table="gold.daily"):
    output = story.dq("close", table, *flags, "--reason", "booked", *at(0, "09:00"))
    assert output.code == 0, output.err


@pytest.mark.parametrize("way_out", ["was", "lift"])
def test_the_owner_hears_when_a_closed_table_leaves_the_project(story, way_out):
    sales = with_gold(story)
    close(story, "--through", day(-2))
    for ending in ("sql", "yaml"):
        (story.folder / f"models/gold/daily.{ending}").rename(story.folder / f"models/gold/revenue.{ending}")
    sales.night(1)
    [(message,)] = story.query("select message from dq_incidents where state <> 'resolved'")
    assert mentions(message, "gold.daily", str(day(-2)))

    if way_out == "was":
        story.append("models/gold/revenue.yaml", "was: daily")
    else:
        close(story, "--lift")
    sales.run(1, "05:00")

    assert unresolved(story) == []


def test_a_close_can_be_lifted_after_its_table_loses_its_dates(story):
    sales = with_gold(story)
    close(story, "--through", day(-2))
    grain = "grain: {key: [channel], aggregates: silver.sales}\nloss: {on_fail: report}"
    story.model("gold.daily", "select channel, sum(net) as net from silver.sales group by 1", grain)
    assert sales.night(1).blocked_by("gold.daily") == ["closed"]

    close(story, "--lift")

    assert sales.run(1, "05:00").status("gold.daily") == "published"
    assert sales.night(2).troubles == []
