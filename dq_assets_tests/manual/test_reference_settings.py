"""The reference lists every setting with its default, and no other."""

from collections import defaultdict
from typing import Annotated, get_args, get_origin

import pytest
from pydantic import BaseModel, SecretStr, TypeAdapter
from ruamel.yaml import YAML

from dq_assets.channels.base import Channel, channel_kinds
from dq_assets.checks.base import Declared
from dq_assets.checks.registry import declared_kinds
from dq_assets.project.json_schema import KINDS
from dq_assets.testkit.cases.reading import CaseSettings
from dq_assets_tests.manual.pages import REFERENCE, spans

FILES = {
    KINDS["project"]: ["dq.yaml"],
    KINDS["source"]: ["Sources", "Sources and models"],
    KINDS["model"]: ["Models", "Sources and models"],
    CaseSettings: ["Test cases"],
}


def nested(annotation, step=""):
    """The groups of settings in a field's type, each with the step that leads to it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        kinds = {Declared: declared_kinds(), Channel: channel_kinds()}.get(annotation, {"": annotation})
        yield from ((step, kind) for kind in kinds.values())
    for inner in get_args(annotation):
        yield from nested(inner, ".*" if get_origin(annotation) in (dict, tuple) else step)


def fields(model, prefix=""):
    for name, field in model.model_fields.items():
        path, groups = prefix + (field.alias or name), list(nested(field.annotation))
        if not groups:
            yield path, field
        for step, group in groups:
            yield from fields(group, f"{path}{step}.")


def listed(headings):
    """Each setting's default, as the page gives it. `.to` stands beside the first setting of its row."""
    for settings, default, _ in (row for heading in headings for row in REFERENCE.rows(heading)):
        first, *others = spans(settings)
        for path in (first, *others):
            yield first.rpartition(".")[0] + path if path[0] == "." else path, default


def as_read(text, field):
    written = YAML(typ="base").load(text)
    return TypeAdapter(Annotated[field.annotation, *field.metadata, None]).validate_python(written)


@pytest.mark.parametrize("model", FILES, ids=lambda model: model.__name__)
def test_settings_and_their_defaults(model):
    real, page = defaultdict(list), dict(listed(FILES[model]))
    for path, field in fields(model):
        real[path].append(field)

    assert page.keys() == real.keys()
    for path, kinds in real.items():
        assert ("required" in page[path]) == any(field.is_required() for field in kinds), path
        defaults = [field.get_default(call_default_factory=True) for field in kinds if not field.is_required()]
        assert {as_read(text, kinds[0]) for text in spans(page[path])} == {
            default for default in defaults if default not in (None, "", SecretStr(""), (), {})
        }, path


def test_a_table_in_a_database_takes_only_settings_that_are_listed():
    page = dict(listed(["Watched tables", "Sources", "Models", "Sources and models"]))
    watched, of_dbt = ({path for path, _ in fields(KINDS[kind])} for kind in ("watched", "dbt"))
    assert dict(listed(["Watched tables"])).keys() <= watched <= page.keys() >= of_dbt


def test_types_of_channel():
    [meaning] = [row[2] for row in REFERENCE.rows("dq.yaml") if row[0] == "`channels.*.type`"]

    assert set(spans(meaning)) == channel_kinds().keys()
