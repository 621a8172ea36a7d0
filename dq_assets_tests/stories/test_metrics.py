"""`plausible` and `share`."""

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import DAILY, Sales, said

PRICE = "plausible: {metric: sum(net) / sum(units), by: [channel], within: 30%}"
MIX = "share: {metric: sum(net), by: [channel], max_move: 20}"


def checked(story, check):
    return Sales(story, f"{DAILY}\nvolume: {{warn: 900%}}\nchecks: [{{name: it, {check}}}]")


def test_a_day_in_cents_warns_once_and_spoils_no_baseline(story):
    sales = checked(story, PRICE)
    sales.history(10)

    cents = sales.night(1, sales.rows(1, net=1000, web=60) + sales.rows(1, store=40))
    assert mentions(said(cents, "it"), "warn", "channel=web", "2025-06-03", "sum(net) / sum(units)", "1,000", "10 ±30%")
    assert cents.status("silver.sales") == "published"
    assert said(sales.night(2, sales.rows(2, net=13) + sales.rows(1, "11:00", web=1)), "it").startswith("pass")


@pytest.mark.slow
def test_a_correction_to_an_old_day_is_judged(story):
    sales = checked(story, f"{PRICE}, on_fail: block")
    sales.history(90)

    night = sales.night(1, sales.rows(1) + sales.rows(-75, net=1000))

    assert said(night, "it").startswith("block: channel=store on 2025-03-19")


def test_a_new_normal_is_a_new_baseline(story):
    sales = checked(story, f"{PRICE}, on_fail: block")
    sales.history(10)
    sales.night(1, sales.rows(1, net=20))
    sales.release(1, "--new-normal")

    assert said(sales.night(2, sales.rows(2, net=20)), "it").startswith("pass")


@pytest.mark.parametrize("check", [PRICE, MIX])
def test_no_history_is_a_skip_and_nothing_to_divide_by_is_a_finding(story, check):
    sales = checked(story, check)

    assert said(sales.history(1), "it").startswith("skip")
    assert said(sales.night(1, sales.rows(1, units=0, net=0)), "it").startswith("warn")


def test_an_event_is_not_judged(story):
    story.settings("calendar: {events: [{name: Sale, from: 2025-06-03}]}")
    sales = checked(story, PRICE)
    sales.history(10)

    assert mentions(said(sales.night(1, sales.rows(1, net=5)), "it"), "not judged", "Sale")


def test_a_share_that_jumps_warns_and_its_recovery_and_weekends_do_not(story):
    sales = checked(story, MIX)

    def usual(night):
        return sales.rows(night, web=60) if night % 7 == 5 else sales.rows(night)

    sales.history(14, usual)
    assert mentions(
        said(sales.night(1, sales.rows(1, web=60)), "it"), "channel=store", "2025-06-03", "0.0%", "sum(net)", "40.0%"
    )
    for night in range(2, 7):
        sales.deliver(night, usual(night))
    assert said(sales.run(6), "it").startswith("pass")


def test_a_model_that_is_built_whole_is_judged_by_its_date_column(story):
    sales = Sales(story)
    story.model(
        "gold.daily",
        "select _day as sold_on, channel, sum(net) as net, sum(units) as units from silver.sales group by all",
        f"grain: {{key: [sold_on, channel], aggregates: silver.sales}}\nchecks: [{{name: it, {PRICE}}}]",
    )

    assert said(sales.history(10), "it", "gold.daily").startswith("pass")
    assert said(sales.night(1, sales.rows(1, net=14)), "it", "gold.daily").startswith("warn")


@pytest.mark.parametrize("check", [PRICE, MIX])
def test_validate_reports_a_wrong_column(story, check):
    checked(story, check.replace("net", "nett"))

    output = story.dq("validate")

    assert output.code == 2
    assert "nett" in output.err + output.out


@pytest.mark.slow
@pytest.mark.parametrize("check", [PRICE, MIX])
@pytest.mark.parametrize(("months", "net", "outcome"), [(3, 50, "pass"), (1, 50, "warn"), (3, 1, "warn")])
def test_a_months_end_is_expected_to_stand_out_as_the_last_two_did(story, check, months, net, outcome):
    sales = checked(story, check)
    ends = [-2, -33, -63][:months]  # 31 May, 30 April and 31 March

    def rows(night, net=50):
        return sales.rows(night, store=40) + sales.rows(night, web=60, net=net if night in (*ends, 28) else 10)

    sales.history(100, rows)
    sales.night(27, [row for night in range(1, 28) for row in rows(night)])

    assert said(sales.night(28, rows(28, net)), "it").startswith(outcome)
