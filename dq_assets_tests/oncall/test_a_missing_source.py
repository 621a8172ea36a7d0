from dq_assets_tests.oncall.kiosk import at


def test_everyone_hears_once_and_in_turn(kiosk, receiver):
    assert kiosk.monitor(4, "03:10", "03:20") == [("03:15", "incident", "sales-oncall")]
    assert kiosk.run(at(4, "04:00")).status("bronze.sales") == "waiting"

    stretches = [("04:55", "05:05"), ("05:55", "06:35"), ("06:55", "07:05")]
    assert [heard for stretch in stretches for heard in kiosk.monitor(4, *stretch)] == [
        ("05:00", "at_risk", None),
        ("06:00", "incident", "sales-oncall"),
        ("06:15", "escalation", "data-oncall"),
        ("06:30", "escalation", "data-lead"),
        ("07:00", "sla_missed", None),
        ("07:00", "report", None),
    ]
    [incident] = kiosk.incidents()
    assert (incident["table"], incident["check"], incident["severity"]) == ("bronze.sales", "arrival", "block")

    kiosk.sales(4, time="07:20")
    assert kiosk.monitor(4, "07:25") == [], "a file helps nobody until a run has passed it"
    kiosk.run(at(4, "07:30"))
    assert [(body["kind"], body["to"]) for body in receiver.taken("pager")] == [("resolved", "sales-oncall")]
    assert receiver.heard() == [("resolved", "sales-oncall")] * 2
    kiosk.run(at(4, "08:00"))
    assert kiosk.monitor(4, "11:00") == []
    assert kiosk.incidents() == []


def test_after_an_acknowledgement_nobody_is_called_until_the_four_hours_are_up(kiosk):
    kiosk.monitor(4, "06:00")

    assert "by night shift" in kiosk.dq("ack", "1", "--who", "night shift", "--now", at(4, "06:05")).out

    assert kiosk.incidents()[0]["state"] == "acknowledged"
    assert kiosk.monitor(4, "06:30") == []
    kiosk.monitor(4, "07:00")
    assert kiosk.monitor(4, "09:55", "10:05") == [("10:00", "escalation", "data-oncall")]
    assert kiosk.monitor(4, "13:55", "14:00") == [("14:00", "escalation", "data-lead")]


def test_acknowledging_a_warning_does_not_answer_the_page_that_follows(kiosk):
    kiosk.monitor(4, "05:00")
    kiosk.dq("ack", "inc-1", "--now", at(4, "05:05"))

    assert kiosk.monitor(4, "06:00", "06:15") == [
        ("06:00", "incident", "sales-oncall"),
        ("06:15", "escalation", "data-oncall"),
    ]


def test_one_late_source_is_one_incident_that_lists_the_forty_tables_below_it(kiosk, receiver):
    for n in range(40):
        kiosk.model(f"gold.t{n}", "select * from gold.daily", "owner: data-lead\ngrain: {key: [day]}")

    kiosk.run(at(4, "06:30"))

    [incident] = kiosk.incidents()
    assert len(incident["holds"]) == 42
    assert all(f"gold.t{n}" in receiver.text("incident") for n in range(40))


def test_a_file_that_came_late_unnoticed_is_a_warning_until_one_comes_on_time(kiosk, receiver):
    kiosk.sales(4, time="03:40")
    kiosk.run(at(4, "04:00"))
    assert "40m after" in receiver.text("incident")
    assert receiver.heard() == [("incident", "sales-oncall"), ("report", None)]

    kiosk.night(5)
    assert receiver.heard() == [("resolved", "sales-oncall"), ("report", None)]


def test_a_faulty_file_is_not_also_a_missing_one(kiosk):
    kiosk.night(4, amount="many")
    kiosk.monitor(4, "06:05")
    kiosk.run(at(4, "06:10"))

    assert [incident["check"] for incident in kiosk.incidents("--all")] == ["schema"]
