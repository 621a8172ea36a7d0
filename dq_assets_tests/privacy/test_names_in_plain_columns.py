"""A column such as `customer` may have people's names or codes, and only its values tell which."""

import json

import pytest


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("customer", "Annika Zzqvist"),
        ("customer", "ZZQVIST, ANNIKA"),
        ("approved_by", "Zzqvist"),
        ("contact", "07700 900123"),
        ("contact", "07700900123"),
        ("contact", "555-0100"),
        ("remark", "ring 020 7946 0958"),
    ],
)
@pytest.mark.parametrize("in_the_key", [True, False])
def test_a_repeated_key_quotes_no_person(story, column, value, in_the_key):
    story.source(
        "visits", f"columns: {{id: integer, {column}: text, n: integer}}\nkey: [{column if in_the_key else 'id'}]"
    )
    story.deliver("visits/1.csv", f'id,{column},n / 1,"{value}",1 / 1,"{value}",2')

    night = story.run()

    assert night.blocked_by("silver.visits") == ["unique"]
    assert value not in json.dumps(night.json) + (story.folder / "warehouse/messages.jsonl").read_text()


@pytest.mark.parametrize(
    ("column", "value"), [("customer", "C1042"), ("customer_tier", "Gold Plus"), ("user", "1234567")]
)
def test_a_code_is_still_quoted(story, column, value):
    story.source("visits", f"columns: {{{column}: text, n: integer}}\nkey: [{column}]")
    story.deliver("visits/1.csv", f"{column},n / {value},1 / {value},2")

    assert value in story.run().check("silver.visits", "unique")["message"]


def test_a_name_that_has_slipped_into_another_column_is_not_quoted(story):
    story.source("visits", "columns: {n: integer, customer: text}\nload: append")
    story.deliver("visits/1.csv", "n,customer / 1,C1 / Annika Zzqvist,2")

    assert "Zzqvist" not in json.dumps(story.run().json)
