from datetime import date

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import Kiosk, at


def test_the_sla_is_measured_when_the_checks_passed_not_when_the_run_ended(kiosk, receiver):
    kiosk.night(4, till="side")
    kiosk.mend(4, "07:30")

    assert "ready at 07:30" in receiver.text("sla_missed")
    assert "ready 07:30 (SLA 07:00, missed)" in receiver.text("report")
    assert kiosk.rows("dq_sla", "business_day, met, attainment_30_days") == [
        (date(2025, 6, 2), True, 1.0),
        (date(2025, 6, 3), False, 0.5),
    ]


def test_a_table_that_is_held_after_the_time_to_warn_is_a_risk_at_once(kiosk, receiver):
    kiosk.sales(4, till="side")
    assert kiosk.monitor(4, "05:00") == []

    kiosk.run(at(4, "05:40"))

    assert mentions(receiver.text("at_risk"), "silver.sales", "held", "sales-oncall")


def test_days_on_which_nothing_ran_count_as_missed_but_weekends_and_holidays_do_not(kiosk, receiver):
    kiosk.configure("calendar: {holidays: US}")
    for day in range(4, 21):
        kiosk.sales(day)

    kiosk.run(at(20, "04:00"))

    assert receiver.heard() == [("report", None)]
    due_on = [day + 1 for (day,) in kiosk.rows("dq_sla", "day(business_day)")]
    assert due_on == [3, 4, 5, 6, 9, 10, 11, 12, 13, 16, 17, 18, 20]
    report = kiosk.dq("report", "--json", "--now", at(20, "09:00")).json
    assert report["attainment"] == report["months"]["2025-06"] == {"met": 2, "days": 13}


def test_a_day_with_no_sla_has_a_report_but_no_notices(kiosk):
    for day in (4, 5, 6):
        kiosk.sales(day)
    kiosk.run(at(6, "04:00"))
    kiosk.monitor(7, "04:00")

    kinds = [kind for time in ("05:00", "07:00", "07:05") for _, kind, to in kiosk.monitor(7, time) if to is None]

    assert kinds == ["report"]


def test_a_project_that_starts_in_the_afternoon_has_missed_nothing(tmp_path, receiver):
    kiosk = Kiosk(tmp_path, receiver)
    kiosk.configure("schedule: '0 4 * * *'")
    kiosk.sales(3)

    assert kiosk.monitor(3, "15:00") == []
    kiosk.run(at(3, "15:05"))

    assert receiver.heard() == [("report", None)]
    assert kiosk.rows("dq_sla") == []
