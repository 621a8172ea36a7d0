"""A command that acted as at a later time leaves the real days to be judged as if it had not."""

from datetime import UTC, datetime

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import Kiosk, at

NEXT_YEAR = "2026-06-03T12:00"


def kinds(heard):
    return [kind for _, kind, _ in heard]


@pytest.mark.parametrize("command", ["monitor", "run"])
def test_a_real_miss_is_told_and_no_other_day_is_marked(kiosk, receiver, command):
    kiosk.configure("schedule: '0 4 * * *'")
    kiosk.dq(command, "--now", NEXT_YEAR)
    receiver.heard()

    heard = kinds(kiosk.monitor(4, "07:00"))

    assert {"incident", "silence", "sla_missed", "report"} <= set(heard)
    assert kiosk.rows("dq_sla", "day(business_day), met") == [(2, True), (3, False)]
    [incident] = kiosk.incidents()
    assert incident["due_at"].startswith("2025-06-04")
    assert kinds(kiosk.monitor(4, "07:15")) == ["escalation"]


@pytest.mark.parametrize("ahead", [NEXT_YEAR, at(4, "12:00")])
def test_a_good_night_is_met_and_reported(kiosk, receiver, ahead):
    kiosk.dq("monitor", "--now", ahead)
    receiver.heard()

    kiosk.night(4)

    assert mentions(receiver.text("report"), "2025-06-03 ready 04:00", "07:00")
    assert kiosk.rows("dq_sla", "day(business_day), met") == [(2, True), (3, True)]
    assert kiosk.incidents() == []


def test_an_open_incident_still_goes_up_its_steps(kiosk, receiver):
    kiosk.night(4, till="side")
    for _ in range(2):
        kiosk.dq("monitor", "--now", NEXT_YEAR)
    kiosk.monitor(4, "04:05")

    assert kiosk.monitor(4, "04:20") == [("04:20", "escalation", "data-oncall")]


def test_a_message_that_was_put_off_until_next_year_is_sent(kiosk, receiver):
    receiver.answers["chat"] = [503, 503]
    for _ in range(2):
        assert kiosk.dq("monitor", "--json", "--now", NEXT_YEAR).json["unsent"]

    assert kiosk.dq("monitor", "--json", "--now", at(3, "12:00")).json["unsent"] == []


def test_a_first_pass_that_was_ahead_does_not_put_off_the_deadlines(tmp_path, receiver):
    kiosk = Kiosk(tmp_path, receiver)
    kiosk.dq("monitor", "--now", NEXT_YEAR)
    kiosk.monitor(3, "01:00")

    assert "sla_missed" in kinds(kiosk.monitor(3, "07:00"))


def test_looking_back_takes_nothing_from_a_record_that_is_kept_by_the_real_clock(kiosk):
    kiosk.dq("monitor", "--now", datetime.now(UTC).isoformat())
    record, incidents = kiosk.rows("dq_sla"), [incident["id"] for incident in kiosk.incidents()]

    kiosk.dq("monitor", "--now", at(10, "03:00"))

    assert len(record) > 10
    assert (kiosk.rows("dq_sla"), [incident["id"] for incident in kiosk.incidents()]) == (record, incidents)
