"""An erasure lasts through renames, reaches or names every copy, and drops nobody's later rows in silence."""

import shutil
from dataclasses import replace

import pytest

from dq_assets.core.decisions import Erased, Erasure
from dq_assets.pipeline.connections import open_state
from dq_assets.project.project import Project
from dq_assets.state.upgrade import note_erased_types
from dq_assets_tests.history.people import GONE, HEADER, NAME, NOW, OLD_ADDRESS, command, lay_out, traces

pytestmark = pytest.mark.slow

COLUMNS = HEADER.removesuffix(",note")
LATER = "2025-06-05T04:00"


@pytest.fixture
def people(story):
    return lay_out(story)


def ids(story, table="silver.customers"):
    return [id_ for (id_,) in story.rows(table, "id")]


def rename(story):
    (story.folder / "sources/customers.yaml").rename(story.folder / "sources/clients.yaml")
    for file in story.folder.glob("models/gold/*"):
        file.write_text(file.read_text().replace("customers", "clients"))


def test_someone_who_signs_up_again_is_counted_and_can_be_let_in(people):
    people.dq(*command())
    back = f"{COLUMNS} / 4,2025-06-04,x@example.org,X,4 / 20,2025-06-04,{GONE},{NAME},5"
    people.deliver("customers/4.csv", back, "2025-06-05T02:00")

    night = people.run(LATER)

    said = night.check("bronze.customers", "schema")
    assert said["outcome"] == "warn" and "4.csv: 1 new row" in said["message"]
    assert "1 new row" in (people.folder / "warehouse/messages.jsonl").read_text()
    assert (ids(people), traces(people.folder)) == ([1, 2, 3, 4], [])
    accounts = people.query("select row_count, erased from dq_deliveries order by file")
    assert accounts == [(2, 1), (3, 2), (1, 0), (2, 1)]

    assert people.dq(*command(), "--lift").code == 0
    people.deliver("customers/5.csv", f"{HEADER} / 20,2025-06-04,{GONE},{NAME},5,h", "2025-06-05T03:00")
    people.deliver("customers/copy.csv", (people.folder / "landing/customers/2.csv").read_bytes(), "2025-06-05T03:00")
    people.run(LATER)
    assert ids(people) == [1, 2, 3, 4, 20]
    people.dq(*command("id=1"))
    assert ids(people) == [2, 3, 4, 20]
    people.run(LATER, "--full-refresh")
    assert ids(people) == [2, 3, 4, 20]
    assert people.dq(*command(), "--lift").code == 2


def test_an_erased_record_that_is_sent_again_raises_nothing(people):
    people.dq(*command())
    again = f"{COLUMNS} / 4,2025-06-04,x@example.org,X,4 / 7,2025-06-04,{GONE},{NAME},5"
    people.deliver("customers/4.csv", again, "2025-06-05T02:00")

    assert (people.run(LATER).troubles, ids(people)) == ([], [1, 2, 3, 4])


@pytest.mark.parametrize("match", ["id=70", "email=forget.me@example.com", "name=ONE"])
def test_a_value_that_no_delivery_has_is_refused(people, match):
    refused = people.dq(*command(match))

    assert refused.code == 2 and "spelling" in refused.err
    people.deliver("customers/4.csv", f"{HEADER} / 70,2025-06-04,forget.me@example.com,ONE,4,g", "2025-06-05T02:00")
    people.run(LATER)
    assert ids(people) == [1, 2, 3, 7, 70]


@pytest.mark.parametrize("match", ["id=70", "email=only@example.org"])
def test_a_value_that_only_a_faulty_file_has_is_erased(people, match):
    people.deliver("customers/4.csv", f"{HEADER} / 70,2025-06-04,only@example.org,X,many,g", "2025-06-04T04:30")
    people.run("2025-06-04T05:00")

    assert people.dq(*command(match)).code == 0
    assert traces(people.folder, "only@example.org") == []


@pytest.mark.parametrize("first", ["first@example.org", ""])
def test_a_row_of_someone_elses_that_equals_an_erased_version_is_loaded(story, first):
    story.source("tickets", "columns: {id: integer, opened: date, owner: text}\nkey: [id]\nevent_time: opened")
    for n, owner in enumerate((first, GONE, first)):
        rows = f"id,opened,owner / 7,2025-06-02,{owner} / {n},2025-06-0{n + 2},other"
        story.deliver(f"tickets/{n}.csv", rows, f"2025-06-0{n + 3}T02:00")
        story.run(f"2025-06-0{n + 3}T04:00")
        if owner == GONE:
            story.dq(*command(f"owner={GONE}", "silver.tickets"))

    assert ids(story, "silver.tickets") == [0, 1, 2, 7]
    story.dq(*command("id=0", "silver.tickets"))
    assert ids(story, "silver.tickets") == [1, 2, 7]


@pytest.mark.parametrize("how", ["in place", "swept", "moved"])
def test_a_source_that_is_renamed_without_was_keeps_the_person_out(people, how):
    people.dq(*command())
    rename(people)
    if how == "swept":
        shutil.rmtree(people.folder / "landing/customers")
        rows = f"{HEADER} / 1,2025-06-03,one@example.org,One,1,a / 7,2025-06-03,{GONE},{NAME},5,h"
        people.deliver("customers/4.csv", rows, "2025-06-04T02:00")
    elif how == "moved":
        (people.folder / "landing/customers").rename(people.folder / "landing/clients")
        people.edit("sources/clients.yaml", "landing/customers", "landing/clients")

    people.run(NOW)

    assert ids(people, "silver.clients") == ([1] if how == "swept" else [1, 2, 3])
    assert traces(people.folder) == []


def test_a_new_source_does_not_take_over_the_erasures_of_another_feed(people):
    people.dq(*command("id=7"))
    rename(people)
    people.edit("sources/clients.yaml", "landing/customers", "landing/clients")
    people.deliver("clients/a.csv", f"{HEADER} / 7,2025-06-03,other@example.org,Other,5,h")
    people.run(NOW)

    assert ids(people, "silver.clients") == [7]


def test_a_column_that_is_renamed_keeps_the_person_out(people):
    people.dq(*command())
    people.edit("sources/customers.yaml", "email: {type: text,", "mail: {from: [email], type: text,")
    people.edit("models/gold/people.sql", "email", "mail")
    people.deliver("customers/4.csv", f"{HEADER} / 7,2025-06-03,{GONE},{NAME},5,h", "2025-06-04T05:00")

    assert people.run(NOW).code == 0
    assert (ids(people), traces(people.folder)) == ([1, 2, 3], [])


def test_an_erasure_reaches_the_name_that_was_left_without_was(people):
    rename(people)
    people.run("2025-06-04T05:00")

    assert people.dq(*command(table="silver.clients")).code == 0
    assert traces(people.folder) == []
    people.append("sources/clients.yaml", "was: customers")
    people.run(NOW)
    assert (ids(people, "silver.clients"), traces(people.folder)) == ([1, 2, 3], [])


@pytest.mark.parametrize("match", [f"email={GONE}", "id=7"])
def test_the_archive_of_a_retired_source_is_named(people, match):
    people.source("leads", "columns: {id: integer, email: text}\nkey: [id]")
    people.deliver("leads/1.csv", f"id,email / 7,{GONE}")
    people.run("2025-06-04T05:00")
    settings = (people.folder / "sources/leads.yaml").read_text()
    (people.folder / "sources/leads.yaml").unlink()

    details = people.dq(*command(match), "--json").json["details"]

    assert [line for line in details if "retired source leads" in line and "archive/leads" in line]
    assert "YAML" in people.dq(*command(match, "silver.leads")).err
    people.write("sources/leads.yaml", settings)
    assert people.dq(*command(match, "silver.leads")).code == 0
    assert traces(people.folder, OLD_ADDRESS) == [] and not [t for t in traces(people.folder) if "leads" in t]


def test_a_copy_outside_the_contract_of_another_source_is_named(people):
    people.source("orders", "columns: {id: integer}\nkey: [id]")
    people.deliver("orders/1.csv", f"id,buyer / 1,{GONE}")
    people.run("2025-06-04T05:00")

    assert "1 archived file of the source orders" in str(people.dq(*command(), "--json").json["details"])


def small(story, rows="7,ann@example.org,1.50 / 8,bob@example.org,2.50"):
    story.source("customers", "columns: {id: integer, email: text, spent: 'decimal(9,2)'}\nkey: [id]")
    story.deliver("customers/1.csv", f"id,email,spent / {rows}")
    story.run()
    return story


@pytest.mark.parametrize(("kind", "other"), [("'decimal(9,1)'", "7.4"), ("text", "70")])
def test_a_column_that_gets_another_type_keeps_the_person_out(story, kind, other):
    small(story).dq(*command("id=7"))
    story.edit("sources/customers.yaml", "id: integer", f"id: {kind}")
    story.deliver("customers/2.csv", f"id,email,spent / 07,ann@example.org,3 / {other},cy@example.org,4", NOW)

    assert story.run(LATER).troubles == []
    assert story.rows("silver.customers", "email") == [("bob@example.org",), ("cy@example.org",)]
    assert traces(story.folder, "ann@example.org") == []

    assert story.dq(*command("id=7"), "--lift").code == 0
    story.deliver("customers/3.csv", "id,email,spent / 7,ann@example.org,5", LATER)
    story.run("2025-06-05T05:00")
    assert ("ann@example.org",) in story.rows("silver.customers", "email")


def retyped(story, before, after, erased, other):
    story.source("customers", f"columns: {{id: {before}, email: text}}\nkey: [email]\nthousands: ' '")
    story.deliver("customers/1.csv", f"id,email / {erased},ann@example.org / {other},bob@example.org")
    story.run()
    assert story.dq(*command(f"id={erased}")).code == 0
    story.edit("sources/customers.yaml", f"id: {before}", f"id: {after}")


@pytest.mark.parametrize(
    ("before", "after", "erased", "again", "other"),
    [
        ("text", "integer", "007", "007", "8"),
        ("text", "integer", "007", "7", "70"),
        ("text", "integer", "007", "007", "7"),
        ("text", "integer", "7", "7", "007"),
        ("text", "float", "0042", "42.0", "42.5"),
        ("text", "'decimal(9,2)'", "7.5", "7.5", "7"),
        ("integer", "text", "1 042", "1 042", "1"),
        ("float", "integer", "7", "7", "8"),
    ],
)
def test_an_id_that_the_new_type_spells_otherwise_stays_out(story, before, after, erased, again, other):
    retyped(story, before, after, erased, other)
    story.deliver("customers/2.csv", f"id,email / {again},ann@example.org / 900,cy@example.org", NOW)

    assert story.run(LATER).code == 0
    assert story.rows("silver.customers", "email") == [("bob@example.org",), ("cy@example.org",)]
    assert traces(story.folder, "ann@example.org") == []
    assert story.dq(*command(f"id={again}"), "--lift").code == 0


def test_a_source_stops_while_an_erased_date_has_another_type(story):
    before = "{type: date, formats: ['%d/%m/%Y']}"
    retyped(story, before, "text", "01/02/1990", "02/02/1990")
    story.deliver("customers/2.csv", "id,email / 01/02/1990,ann@example.org / 03/02/1990,cy@example.org", NOW)

    assert "Put the type back" in story.run(LATER)["bronze.customers"]["message"]
    assert story.rows("silver.customers", "email") == [("bob@example.org",)]

    story.edit("sources/customers.yaml", "id: text", f"id: {before}")
    assert story.run(LATER).code == 0
    assert story.rows("silver.customers", "email") == [("bob@example.org",), ("cy@example.org",)]
    assert traces(story.folder, "ann@example.org") == []


@pytest.mark.parametrize(("before", "after", "erased"), [("integer", "float", "7"), ("text", "integer", "007")])
def test_an_erasure_that_has_no_types_on_record_lasts_too(story, before, after, erased):
    retyped(story, before, after, erased, "8")
    with open_state(Project.load(story.folder)) as state:  # As release 2.0.0 recorded it.
        [(id_, decision)] = state.decisions.where("kind = ?", Erasure.kind).items()
        old = Erased(decision.erased.column, decision.erased.value, row_columns=decision.erased.row_columns)
        state.decisions.update(id_, replace(decision, erased=old))
        note_erased_types(state.db)  # As the migration does.

    for n, now in ((2, LATER), (3, "2025-08-05T04:00"), (4, "2025-08-06T04:00")):
        story.deliver(f"customers/{n}.csv", f"id,email / {erased},ann@example.org / {n},bob@example.org", now)
        story.run(now)
        assert story.rows("silver.customers", "id, email") == [(n, "bob@example.org")]


def test_a_copy_of_a_source_keeps_the_person_out_and_its_neighbour_does_not(story):
    small(story).edit("sources/customers.yaml", "customers/*", "customers/1*")
    story.dq(*command("id=7"))
    settings = (story.folder / "sources/customers.yaml").read_text()
    story.write("sources/clients.yaml", settings)
    story.write("sources/abroad.yaml", settings.replace("customers/1*", "customers/2*"))
    story.deliver("customers/2.csv", "id,email,spent / 7,cy@example.org,4")

    assert story.run(LATER).troubles == []
    assert (ids(story, "silver.clients"), ids(story, "silver.abroad")) == ([8], [7])
    assert traces(story.folder, "ann@example.org") == []


def test_erasing_the_rows_that_clash_ends_the_hold(story):
    clashing = "id,email,spent / 9,eve@example.org,1 / 9,eve@example.org,2 / 10,cy@example.org,3"
    small(story).deliver("customers/2.csv", clashing, "2025-06-04T02:00")
    assert story.run("2025-06-04T04:00").blocked_by("silver.customers") == ["unique"]

    story.dq(*command("email=eve@example.org"))

    assert (story.run(LATER).troubles, ids(story)) == ([], [7, 8, 10])
