from functools import cache

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from dq_assets.project.json_schema import KINDS, json_schema

SOURCE = """
files: landing/*.csv
columns:
  id: integer
  net: {type: "decimal(18,2)", from: Net Amount, optional: true}
null_values: [-999, NA]
key: id
arrives: {by: "0 3 * * *", warn_after: 15m, error_after: never}
volume: {warn: 12%, min_rows: "${ROWS}"}
checks:
  - {name: positive, rule: net > 0, on_fail: quarantine, tolerate: 1%}
  - {name: known, accepted: {column: id, values: [1, 2]}}
"""
PROJECT = """
name: shop
timezone: UTC
owners: {team: {}}
engine: {memory: 1GB, threads: 2}
channels:
  chat: {type: slack, url: "${SLACK_URL}"}
  mail: {type: email, host: smtp.example.com, port: 2525, from: dq@example.com, to: data@example.com}
"""
MODEL = "grain: {key: [day], aggregates: silver.orders, conserve: [net]}\nday: day"
WATCHED = "{table: mart.orders, key: id, window: 3d, checks: [{name: positive, rule: units > 0}]}"
OF_DBT = "{grain: {key: day, aggregates: dbt.orders}, sensitive: {who: true}}"


@cache
def validator(kind):
    schema = json_schema(kind)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def accepts(kind, text):
    return validator(kind).is_valid(YAML(typ="safe").load(text))


@pytest.mark.parametrize(
    ("kind", "text"), list(zip(KINDS, (PROJECT, SOURCE, MODEL, WATCHED, OF_DBT), strict=True)), ids=list(KINDS)
)
def test_a_sound_file_is_accepted(kind, text):
    assert accepts(kind, text)
    assert accepts(None, text)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("key:", "keys:"), ("rule:", "rul:"), ("quarantine", "drop"), ("id: integer", "id: int"), ("files:", "# files:")],
)
def test_a_mistake_is_marked(right, wrong):
    assert not accepts("source", SOURCE.replace(right, wrong))


@pytest.mark.parametrize(
    ("right", "wrong"), [("slack", "slak"), ("url:", "uri:"), ("slack", "file"), ("host: smtp.example.com, ", "")]
)
def test_a_mistake_in_a_channel_is_marked(right, wrong):
    assert not accepts("project", PROJECT.replace(right, wrong))
