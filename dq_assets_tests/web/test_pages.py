"""What the pages say, and what they never do."""

import shutil

import pytest

from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project
from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import Kiosk, at
from dq_assets_tests.services.servers import PASSWORD
from dq_assets_tests.web.client import decisions, every_file

HOSTILE = "<script>alert(1)</script>"
PAGES = ("/", "/incidents/INC-1", "/tables/silver.sales", "/tables/bronze.sales", "/tables/gold.daily", "/report")


def test_an_alerts_link_opens_its_incident_and_no_get_changes_anything(kiosk, serve):
    kiosk.configure("console_url: https://dq.example.com/")
    kiosk.night(4, till=HOSTILE)
    assert "https://dq.example.com/incidents/INC-1\n" in kiosk.receiver.text("incident")
    (kiosk.folder / "warehouse/catalog.duckdb").unlink()
    client, before = serve(kiosk), every_file(kiosk)

    pages = {path: client.get(path) for path in PAGES}
    incident = pages["/incidents/INC-1"]
    pages["preview"] = client.settled(incident.link("/release"))

    assert mentions(incident.text, "silver.sales", "known_till", "sales-oncall", "04:15", "Acknowledge")
    assert mentions(incident.text, "Rows at fault", "4-0", HOSTILE, "gold.daily", "version 1", "2 June", "sales/4.csv")
    assert mentions(pages["/"].text, "not ready", "INC-1", "Not acknowledged", "silver.sales", "held", "skipped")
    assert mentions(pages["preview"].text, HOSTILE, "No table will be held", "gold.daily", "3 June", "published")
    assert {page.status for page in pages.values()} == {200}
    assert not any("<script" in page.html for page in pages.values())
    assert every_file(kiosk) == before

    for wrong in ("/incidents/INC-9", "/tables/%3Cscript%3E", "/report?day=soon", "/report?day=9999-12-31", "/release"):
        assert client.get(wrong).status == 404 and "<script" not in client.get(wrong).html


def test_sensitive_values_are_on_no_page(story, serve):
    story.source(
        "people",
        """
        columns: {id: text, email: text, note: {type: text, sensitive: true}, town: text, age: integer}
        key: [id]
        checks: [{name: born, rule: age > 0, on_fail: quarantine, tolerate: 60%}]
        """,
    )
    story.model(
        "gold.contacts",
        "select id, upper(note) as remark, age from silver.people",
        "grain: {key: [id]}\nchecks: [{name: young, rule: age < 99, on_fail: quarantine, tolerate: 60%}]",
    )
    rows = "1,one@example.com,asthma,Leeds,-1 / 2,two@example.com,diabetes,York,120 / 3,three@example.com,none,Bath,30"
    story.deliver("people/1.csv", f"id,email,note,town,age / {rows}")
    story.run()
    client = serve(story, "2025-06-03T04:05")
    paths = ("/", "/report", "/incidents/1", "/incidents/2", "/tables/silver.people", "/tables/gold.contacts")

    def shown():
        return " ".join(client.get(path).html for path in paths).lower()

    assert mentions(client.get("/tables/silver.people").text, "1 row in quarantine", "***", "***", "Leeds", "-1")
    assert mentions(client.get("/tables/gold.contacts").text, "1 row in quarantine", "***", "120")
    assert not any(value in shown() for value in ("@example.com", "asthma", "diabetes"))

    story.edit("sources/people.yaml", "town: text", "town: {type: text, sensitive: true}")
    story.edit("models/gold/contacts.sql", "upper(note)", "id")
    assert not any(value in shown() for value in ("leeds", "diabetes"))


def test_an_earlier_days_report_is_as_that_day_ended(kiosk, serve):
    kiosk.night(4, till="side")
    kiosk.sales(4, time="23:00")
    kiosk.night(5)
    client = serve(kiosk, at(5, "09:00"))

    today = client.get("/report")
    before = client.get(today.link("/report?day="))

    assert mentions(today.text, "4 June are ready") and "INC-1" not in today.text
    assert mentions(before.text, "3 June are not ready", "through Monday 2 June", "INC-1, open")
    assert (
        kiosk.dq("report", "--day", "2025-06-03", "--json", "--now", at(5, "09:00")).json["held"][0]["status"] == "held"
    )


@pytest.mark.slow
def test_incidents_are_shown_while_the_project_is_miswritten(kiosk, serve):
    client = serve(kiosk)
    kiosk.append("sources/sales.yaml", "colour: blue")
    kiosk.dq("monitor", "--now", at(4, "04:00"))

    assert mentions(client.get("/").text, "cannot be read", "colour", "INC-1") and "ready" not in client.get("/").text
    assert (report := client.get("/report")).status == 200 and "fault in one of its files" in report.text
    client.post(*client.get("/incidents/1").form("/acknowledge"))
    assert kiosk.incidents()[0]["state"] == "acknowledged"

    kiosk.edit("sources/sales.yaml", "colour: blue", "")
    assert client.get("/report").status == 200


def test_a_project_that_has_never_run_gets_no_warehouse(tmp_path, receiver, serve):
    client = serve(Kiosk(tmp_path, receiver))

    assert mentions(client.get("/").text, "Nothing has been published", "gold.daily", "not run yet")
    assert client.get("/tables/silver.sales").status == client.get("/report").status == 200
    assert not (tmp_path / "warehouse").exists()


@pytest.mark.slow
def test_it_answers_and_decides_while_a_run_holds_the_lock(kiosk, serve):
    kiosk.night(4, till="side")
    client = serve(kiosk)

    with open_state(Project.load(kiosk.folder)) as state:
        with state.lock("writer"):
            state.runs.start(state.runs.last())
            assert all("A run is under way" in client.get(path).text for path in PAGES)
            assert client.post(*client.get("/incidents/1").form("/acknowledge")).status == 303
            assert (
                client.post(*client.preview("/release?table=silver.sales").form("/release"), reason="new").status == 303
            )
        assert mentions(client.get("/").text, "cut short", "Run now")

    assert [kind for kind, _, _ in decisions(kiosk)] == ["release"]


@pytest.mark.slow
def test_a_quarantine_whose_files_are_gone_leaves_the_rest_of_the_page(kiosk, serve):
    kiosk.edit("sources/sales.yaml", "on_fail: warn", "on_fail: quarantine, tolerate: 100%")
    kiosk.night(4, amount=-1)
    shutil.rmtree(kiosk.folder / "warehouse/quarantine")

    assert mentions(
        serve(kiosk).get("/tables/silver.sales").text, "Version 2", "2 rows in quarantine", "cannot be read"
    )


@pytest.mark.services
def test_it_says_so_while_the_states_server_is_down(tmp_path, receiver, postgres, serve, monkeypatch):
    monkeypatch.setenv("STATE", postgres.new_database())
    kiosk = Kiosk(tmp_path, receiver)
    kiosk.configure("state: ${STATE}")
    kiosk.night(3)
    kiosk.night(4, till="side")
    client = serve(kiosk)
    up = [client.get(path) for path in (*PAGES, "/report?day=2025-06-02")]
    release = client.settled(up[1].link("/release"))
    assert {page.status for page in up} == {200} and "No table will be held" in release.text

    with postgres.frozen():
        assert mentions(client.get("/").text, "cannot be read", "not known", "not answered")
    postgres.stop()
    down = [*map(client.get, PAGES), client.post(*release.form("/release"), reason="new till")]
    postgres.start()

    assert {page.status for page in down} == {503} and "Nothing was done" in down[-1].text
    assert not any(PASSWORD in page.html or "ready" in page.text for page in down)
    assert client.post(*release.form("/release"), reason="new till").status == 303
    assert len(decisions(kiosk)) == 1
