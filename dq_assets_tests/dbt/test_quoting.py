import pytest

from dq_assets.dbt.aliases import aliases_in, made_from


@pytest.mark.parametrize(
    "code",
    [
        "select id, last_name as label from {{ ref('a') }}",
        "select a.last_name label, id from a",
        "select coalesce(nullif(last_name, ''), 'none') || ' ' || city AS \"Label\" from a",
        "with x as (select upper(last_name) as shout from a) select shout as label from x",
        "select {{ tidy('last_name') }} as label {% if x %}, id{% endif %} from a",
    ],
)
def test_a_name_that_goes_into_a_column(code):
    assert "last_name" in made_from("label", aliases_in(code))


@pytest.mark.parametrize(
    "code",
    [
        "select last_name, channel as label from a where last_name is not null",
        "select count(distinct last_name) as label from a",
        "select channel /* not last_name */ as label from a",
    ],
)
def test_one_that_does_not(code):
    assert "last_name" not in made_from("label", aliases_in(code))


def gate_a_dbt_project(story):
    story.write("an/dbt_project.yml", "name: an\nprofile: an\nmodels: {an: {+materialized: table}}")
    story.write(
        "an/profiles.yml", f"an: {{target: p, outputs: {{p: {{type: duckdb, path: {story.folder}/w.duckdb}}}}}}"
    )
    story.settings("dbt: {project: an, profiles_dir: an}")


@pytest.mark.services
def test_a_check_does_not_quote_a_name_under_an_alias(story):
    gate_a_dbt_project(story)
    story.write("an/models/a.sql", "select 'Surname' as last_name, 'fax' as channel")
    story.write("an/models/b.sql", "select last_name as label, channel as way from {{ ref('a') }}")
    checks = (f"{{name: {column}, accepted: {{column: {column}, values: [x]}}}}" for column in ("label", "way"))
    story.write("dbt/b.yaml", f"checks: [{', '.join(checks)}]")

    night = story.run()

    assert night.blocked_by("dbt.b") == ["label", "way"]
    assert "Surname" not in str(night.json)
    assert "fax" in night.check("dbt.b", "way")["message"]


@pytest.mark.services
def test_a_release_of_a_dbt_test_accepts_its_rows_and_not_their_number(story):
    gate_a_dbt_project(story)
    story.write("an/models/a.sql", "select 5 as code")
    story.write("an/tests/known.sql", "select code from {{ ref('a') }} where code > 4")
    assert story.run().blocked_by("dbt.a") == ["known"]
    assert story.dq("diagnose", "INC-1", "--json").json["failing_rows"] == [{"code": 5}]

    story.dq("release", "dbt.a", "--reason", "5 is new")
    assert story.run("2025-06-04T04:00").status("dbt.a") == "published"
    story.write("an/models/a.sql", "select 99 as code")
    assert story.run("2025-06-04T05:00").blocked_by("dbt.a") == ["known"]
