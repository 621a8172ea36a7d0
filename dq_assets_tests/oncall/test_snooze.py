"""A known fault, or a planned outage."""

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import at

FOR_READERS = ("report", "at_risk", "sla_missed")


def snooze(kiosk, now, *arguments):
    return kiosk.dq("snooze", *arguments, "--reason", "till is being rewired", "--who", "sales-oncall", "--now", now)


def owners_hear(kiosk, day, *times):
    heard = [message for time in times for message in kiosk.monitor(day, time)]
    return [message for message in heard if message[1] not in FOR_READERS]


def test_a_snoozed_check_holds_its_table_in_silence_and_alerts_when_the_snooze_ends(kiosk):
    assert snooze(kiosk, at(3, "17:00"), "silver.sales", "known_till", "--until", at(4, "10:00")).code == 0

    night = kiosk.night(4, till="side")

    assert (night.status("silver.sales"), night.status("gold.daily")) == ("held", "skipped")
    assert kiosk.monitor(4, "04:30") + owners_hear(kiosk, 4, "08:30", "09:59") == []
    assert kiosk.incidents()[0]["snoozed_until"] == "2025-06-04T14:00:00+00:00"
    report = kiosk.dq("report", "--html", kiosk.folder / "report.html", "--now", at(4, "09:59"))
    assert mentions(report.out, "INC-1", "snoozed until 10:00", "known_till", "sales-oncall", "rewired")
    assert mentions((kiosk.folder / "report.html").read_text(), "snoozed until 10:00", "Snooze", "rewired")
    assert owners_hear(kiosk, 4, "10:00", "10:10", "10:15") == [
        ("10:00", "incident", "sales-oncall"),
        ("10:15", "escalation", "data-oncall"),
    ]
    assert kiosk.dq("report", "--json", "--now", at(4, "10:20")).json["snoozes"] == []


def test_an_acknowledged_warning_no_longer_wakes_the_lead(kiosk):
    kiosk.night(4, amount=-1)
    kiosk.dq("ack", "1", "--now", at(4, "09:00"))
    kiosk.receiver.heard()

    snooze(kiosk, at(4, "09:00"), "silver.sales", "positive", "--until", "7d")
    kiosk.night(5, amount=-1, rows=40)
    assert owners_hear(kiosk, 5, "04:05", "23:00") == []

    snooze(kiosk, at(5, "23:30"), "silver.sales", "--until", "now")
    assert kiosk.receiver.heard() == [("incident", "sales-oncall")]
    assert [(i["state"], i["snoozed_until"]) for i in kiosk.incidents()] == [("open", None)]


def test_a_planned_outage_covers_only_its_table_and_its_time(kiosk):
    snooze(kiosk, at(3, "17:00"), "bronze.sales", "--from", at(4, "03:30"), "--until", at(4, "12:00"))

    assert owners_hear(kiosk, 4, "03:20", "03:30", "06:05", "06:30") == [("03:20", "incident", "sales-oncall")]
    kiosk.sales(4, till="side", time="08:00")
    kiosk.run(at(4, "08:05"))

    assert mentions(kiosk.receiver.text("incident"), "silver.sales", "known_till")


def test_a_fault_that_comes_and_goes_within_a_snooze_is_never_told(kiosk):
    snooze(kiosk, at(4, "03:00"), "silver.sales", "--until", "2h")
    kiosk.night(4, till="side")
    kiosk.mend(4, "04:30")

    assert owners_hear(kiosk, 4, "05:05") == []
    assert [incident["state"] for incident in kiosk.incidents("--all")] == ["resolved"]


def test_the_pagers_alert_is_closed_so_that_it_can_ring_again(kiosk, receiver):
    kiosk.configure(pager=f"{{type: pagerduty, routing_key: key, url: '{receiver.url('pager')}'}}")
    kiosk.append("dq.yaml", "console_url: https://dq.example.com")
    kiosk.night(4, till="side")

    snooze(kiosk, at(4, "04:05"), "silver.sales", "--until", "30m")
    kiosk.dq("monitor", "--now", at(4, "04:35"))

    events = receiver.taken("pager")
    assert [event["event_action"] for event in events] == ["trigger", "resolve", "trigger"]
    assert events[0]["links"] == [{"href": "https://dq.example.com/incidents/INC-1", "text": "Open in the console"}]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("silver.sales known_tll --until 1h", "known_till"),
        ("silver.sails --until 1h", "silver.sales"),
        ("silver.sales --until 2025-06-03T09:00", "must end after"),
        ("silver.sales --until 2026-06-04T09:00", "90 days"),
        ("silver.sales --from 9999-12-31 --until 2d", "year"),
        ("silver.sales --until tomorrow", "tomorrow"),
        ("silver.sales --until now --from 2025-06-05", "--from"),
    ],
)
def test_a_wrong_snooze_is_refused(kiosk, arguments, named):
    refusal = snooze(kiosk, at(4, "03:00"), *arguments.split())

    assert refusal.code == 2 and named in refusal.err
