from unittest.mock import Mock

import pytest

from dq_assets_tests.oncall.kiosk import at


def test_a_release_appears_on_the_incident_in_its_resolution_and_in_the_report(kiosk, receiver):
    kiosk.night(4, till="side")

    kiosk.dq("release", "silver.sales", "--reason", "a new till", "--now", at(4, "04:10"))

    [incident] = kiosk.incidents()
    assert "a new till" in incident["decisions"][0]["reason"]
    kiosk.run(at(4, "04:12"))
    assert "a new till" in receiver.text("resolved")
    assert "a new till" in receiver.text("report")


def test_whoever_rolls_a_table_back_has_acknowledged_it(kiosk, receiver):
    kiosk.night(4)

    kiosk.dq("rollback", "gold.daily", "--reason", "wrong prices", "--now", at(4, "09:00"))

    assert [(i["check"], i["state"]) for i in kiosk.incidents()] == [("rollback", "acknowledged")]
    assert "dq ack" not in receiver.text("incident")
    assert "now in doubt" in kiosk.dq("report", "--now", at(4, "09:05")).out
    kiosk.dq("release", "gold.daily", "--reason", "mended", "--now", at(4, "10:00"))
    kiosk.run(at(4, "10:05"))
    assert kiosk.incidents() == []


def test_a_warning_is_released_even_after_a_run_that_had_no_reason_to_repeat_its_check(kiosk, receiver):
    kiosk.night(4, amount=-1)
    kiosk.run(at(4, "05:00"))

    assert "--new-normal" in kiosk.dq("release", "silver.sales", "--reason", "refunds", "--new-normal").err
    released = kiosk.dq("release", "silver.sales", "--reason", "refunds", "--now", at(4, "09:00"))

    assert (released.code, "positive: 2 rows" in released.out) == (0, True)
    kiosk.dq("monitor", "--now", at(4, "09:01"))
    assert "refunds" in receiver.text("resolved")
    assert kiosk.run(at(4, "09:05")).troubles == kiosk.incidents() == []


def test_a_release_of_what_holds_a_table_leaves_its_warnings_open(kiosk):
    kiosk.night(4, till="side", amount=-1)

    kiosk.dq("release", "silver.sales", "--reason", "a new till", "--now", at(4, "04:10"))
    kiosk.run(at(4, "04:12"))

    assert [incident["check"] for incident in kiosk.incidents()] == ["positive"]


def test_a_late_file_cannot_be_released_as_if_it_had_not_come(kiosk):
    kiosk.sales(4, time="03:30")
    kiosk.run(at(4, "04:00"))

    refusal = kiosk.dq("release", "bronze.sales", "--reason", "fine", "--now", at(4, "04:10"))

    assert (refusal.code, "`arrival` cannot be released" in refusal.err) == (2, True)


def test_a_backfill_that_is_held_or_cut_short_is_never_said_to_be_done(kiosk, monkeypatch):
    def backfill():
        return kiosk.dq("backfill", "silver.sales", "--from", "2025-06-02", "--to", "2025-06-02", "--now", now)

    now = at(3, "09:00")
    assert backfill().code == 0
    kiosk.append("models/gold/daily.yaml", "checks: [{name: large, rule: amount > 99}]")
    held = backfill()
    monkeypatch.setattr("dq_assets.pipeline.build_table.build_table", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        backfill()

    assert held.code == 1
    assert "silver.sales: 1 day built again" in held.out
    assert "gold.daily: not backfilled" in held.out
    summaries = [decision["summary"] for decision in kiosk.dq("report", "--json", "--now", now).json["decisions"]]
    endings = [summary.partition(", ")[2] for summary in summaries]
    assert endings == ["", "which failed: gold.daily is held", "which has not finished"]
