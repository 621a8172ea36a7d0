import logging
import subprocess
import sys

import pytest

from dq_assets.oncall import alert_messages
from dq_assets.oncall.drill_alerts import send_test_alert, who_would_hear
from dq_assets.project.project import Project
from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import at
from dq_assets_tests.receiver import HANG, SECRET


def test_what_a_receiver_missed_while_it_was_down_arrives_in_order(kiosk, receiver):
    receiver.stop()
    kiosk.night(4, till="side")
    assert kiosk.mend(4, "04:10").code == 0
    down = kiosk.dq("monitor", "--json", "--now", at(4, "04:15"))
    assert (down.code, len(down.json["unsent"])) == (1, 3)

    receiver.start()
    kiosk.dq("monitor", "--now", at(4, "04:20"))

    assert [body["kind"] for body in receiver.taken("pager")] == ["incident", "resolved"]
    assert [body["kind"] for body in receiver.taken("chat")] == ["report"]


def test_retry_after_is_obeyed_and_the_repeat_has_the_same_id(kiosk, receiver):
    receiver.answers["pager"] = [(429, {"Retry-After": "480"})]
    kiosk.night(4, till="side")

    kiosk.dq("monitor", "--now", at(4, "04:07"))
    assert len(receiver.requests) == 1
    kiosk.dq("monitor", "--now", at(4, "04:08"))

    refused, taken = receiver.requests
    assert taken.taken
    assert taken.body == refused.body


def test_a_pause_of_a_second_is_waited_out_within_the_run(kiosk, receiver):
    receiver.answers["chat"] = [(429, {"Retry-After": "1"})]

    kiosk.night(4)

    assert receiver.heard() == [("report", None)]


def test_a_channel_that_hangs_holds_up_neither_the_run_nor_the_others(kiosk, receiver, monkeypatch):
    monkeypatch.setattr("dq_assets.app.commands.monitor.BRIEFLY", 0.7)
    receiver.answers["pager"] = [HANG]

    kiosk.night(4, "05:00", till="side")

    assert receiver.heard() == [("at_risk", None)]
    assert kiosk.monitor(4, "05:00") == [("05:00", "incident", "sales-oncall")]


@pytest.mark.slow
def test_a_sender_that_is_killed_mid_send_loses_nothing(kiosk, receiver):
    receiver.answers["pager"] = [HANG]
    command = [sys.executable, "-m", "dq_assets", "monitor", "--project", kiosk.folder, "--now", at(4, "06:00")]
    with subprocess.Popen(command) as sender:
        assert receiver.hanging.wait(60)
        sender.kill()

    kiosk.dq("monitor", "--now", at(4, "06:01"))

    cut_off, repeat = (request.body for request in receiver.requests if request.path.endswith("pager"))
    assert repeat == cut_off
    assert len(kiosk.incidents()) == 1


def test_a_fault_in_composing_an_alert_fails_no_run_and_loses_no_incident(kiosk, receiver, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(alert_messages, "alert", lambda *_: 1 / 0)
        assert kiosk.night(4, amount=-1).code == 0
    assert kiosk.incidents() == []

    assert kiosk.monitor(4, "04:05") == [("04:05", "incident", "sales-oncall"), ("04:05", "report", None)]


@pytest.mark.parametrize("answer", [404, (302, {"Location": "/elsewhere"})])
def test_a_refused_message_goes_another_way_and_the_channel_is_reported(kiosk, receiver, answer):
    receiver.answers["pager"] = answer

    kiosk.night(4, till="side")

    page, complaint = receiver.taken("chat")
    assert page == receiver.requests[0].body
    assert mentions(complaint["text"], "`pager`", "refused", "HTTP")
    del receiver.answers["pager"]
    kiosk.mend(4, "04:10")
    kiosk.night(5, till="side")
    assert [incident["check"] for incident in kiosk.incidents()] == ["known_till"]


def test_when_every_channel_refuses_the_warehouse_keeps_the_message(kiosk, receiver):
    receiver.answers = {"pager": 410, "chat": 403}

    kiosk.night(4, till="side")

    assert {message["incident"]["check"] for message in kiosk.filed()} == {
        "known_till",
        "channel pager",
        "channel chat",
    }


def test_a_channel_that_stays_down_is_reported_and_still_tried(kiosk, receiver):
    receiver.answers["pager"] = 503
    kiosk.night(4, till="side")
    kiosk.dq("monitor", "--now", at(4, "06:00"))
    assert any(mentions(body["text"], "`pager`", "2h") for body in receiver.taken("chat"))

    del receiver.answers["pager"]
    kiosk.dq("monitor", "--now", at(4, "06:05"))

    assert [body["kind"] for body in receiver.taken("pager")] == ["incident"]
    assert [incident["check"] for incident in kiosk.incidents()] == ["known_till"]


def test_pagerduty_sees_one_alert_triggered_acknowledged_and_resolved(kiosk, receiver):
    kiosk.configure(pager=f"{{type: pagerduty, routing_key: R0UTE, url: '{receiver.url('pager')}'}}")

    kiosk.night(4, till="side")
    kiosk.dq("ack", "INC-1", "--now", at(4, "04:05"))
    kiosk.mend(4, "04:30")

    events = receiver.taken("pager")
    assert [event["event_action"] for event in events] == ["trigger", "acknowledge", "resolve"]
    assert len({event["dedup_key"] for event in events}) == 1
    assert [body["kind"] for body in receiver.taken("chat")] == ["report"]


def test_no_address_reaches_a_log_a_page_or_a_store(kiosk, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    kiosk.configure(f"heartbeat_url: {receiver.url('ping')}\ndiagnosis: {{url: '{receiver.url('v1')}', model: m}}")
    receiver.answers = {"pager": 404, "chat": 500, "ping": 400, "completions": 401}
    kiosk.night(4, till="side")

    commands = [
        ("monitor",),
        ("incidents",),
        ("diagnose", "1"),
        ("report", "--html", kiosk.folder / "warehouse/r.html"),
    ]
    outputs = [kiosk.dq(*command, "--now", at(4, "06:30")) for command in commands]

    assert "HTTP 500" in outputs[0].out
    assert SECRET not in caplog.text + repr(outputs) + repr(Project.load(kiosk.folder).settings)
    stored = [path for path in (kiosk.folder / "warehouse").rglob("*") if path.is_file()]
    assert [path for path in stored if SECRET.encode() in path.read_bytes()] == []


def test_a_drill_reaches_the_owner_and_leaves_no_trace(kiosk, receiver):
    project = Project.load(kiosk.folder)
    state = (kiosk.folder / "warehouse/_dq/state.sqlite").read_bytes()
    receiver.answers["chat"] = 404

    assert who_would_hear(project, "gold.daily", blocks=True).channels == ("pager",)
    assert send_test_alert(project, "sales-oncall") == {"pager": None}
    assert send_test_alert(project, "data-lead") == {"chat": "HTTP 404"}

    assert "TEST" in receiver.text("incident")
    assert (kiosk.folder / "warehouse/_dq/state.sqlite").read_bytes() == state


def test_a_channels_incident_ends_on_its_owners_word_since_nothing_else_may_test_it(kiosk, receiver):
    receiver.answers["pager"] = 404
    kiosk.monitor(4, "06:00")
    assert [incident["check"] for incident in kiosk.incidents()] == ["arrival", "channel pager"]

    kiosk.dq("ack", "2", "--now", at(4, "06:01"))
    kiosk.monitor(4, "06:05")

    assert [incident["check"] for incident in kiosk.incidents()] == ["arrival"]
