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
