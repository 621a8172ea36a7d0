"""Describe tables and checks to Dagster."""

import re
from collections.abc import Iterator
from contextlib import closing

import dagster as dg

from dq_assets.checks.base import Check, Declared
from dq_assets.core.variables import hide, hide_in
from dq_assets.engines.queries import Columns
from dq_assets.orchestration.freshness import freshness_policy
from dq_assets.orchestration.naming import LANDING, Naming
from dq_assets.pipeline.schema_inference import InferredSchemas
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze, Model, Silver, SourceTable, Table

OWNER_ADDRESS = r"[A-Za-z0-9][A-Za-z0-9._%+-]*@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}"
"""Dagster refuses a whole code location over any other address."""


def landing_spec(source: Bronze, project: Project, naming: Naming) -> dg.AssetSpec:
    return dg.AssetSpec(
        naming.landing(source.name),
        group_name=naming.name(LANDING),
        description="Files from the sender. Only a delivery materializes this.",
        owners=_owners(source, project),
        kinds={"file"},
        metadata={"files": dg.MetadataValue.text(source.source.origin)},
        freshness_policy=freshness_policy(source.feed),
    )


def table_specs(project: Project, naming: Naming) -> Iterator[dg.AssetSpec]:
    with closing(project.settings.engine.rehearse(project.settings.timezone)) as engine:
        shapes = InferredSchemas(project, engine).columns
    for table in project.tables.values():
        metadata: dict[str, object] = {"dagster/table_name": str(table.name)}
        if table.name in shapes:
            metadata["dagster/column_schema"] = column_schema(table, shapes[table.name])
        landing = [naming.landing(table.name)] if isinstance(table, Bronze) else []
        in_pandas = isinstance(table, Model) and not table.query
        yield dg.AssetSpec(
            naming.table(table.name),
            deps=[*landing, *map(naming.table, table.depends_on)],
            group_name=naming.name(table.name.layer),
            description=hide(_description(table)),
            owners=_owners(table, project),
            kinds={"pandas" if in_pandas else project.settings.engine.type, "deltalake"},
            code_version=table.fingerprint,
            metadata=metadata,
            skippable=True,  # Or Dagster would report a table that the gate kept back as materialized.
        )


class _CheckSpec(dg.AssetCheckSpec):
    def get_python_identifier(self) -> str:
        """Dagster's own gives the check `unique` of gold.orders the same output as the table gold.orders_unique."""
        table = self.asset_key.to_python_identifier()
        return f"check_{len(table)}_{table}_{self.name}"


def check_specs(project: Project, naming: Naming) -> Iterator[dg.AssetCheckSpec]:
    for table in project.tables.values():
        for check in table.checks:
            yield _CheckSpec(
                check.name,
                asset=naming.table(table.name),
                description=_check_description(check),
                blocking=check.on_fail not in ("warn", "report"),
            )


def column_schema(table: Table, columns: Columns) -> dg.TableSchema:
    contract = table.source.columns if isinstance(table, SourceTable) else {}
    described = {name: column.description for name, column in contract.items()}
    return dg.TableSchema([dg.TableColumn(name, kind, described.get(name) or None) for name, kind in columns.items()])


def _owners(table: Table, project: Project) -> list[str]:
    email = project.settings.owners[table.owner].email
    return [f"team:{table.owner}", *([email] if email and re.fullmatch(OWNER_ADDRESS, email) else [])]


def _description(table: Table) -> str:
    one_per = f"One row per {', '.join(table.key)}." if table.key else ""
    match table:
        case Bronze():
            parts = ["Every row delivered.", table.description]
        case Silver():
            parts = [table.description or "Each record once.", one_per]
        case _:
            assert isinstance(table, Model)
            parts = [table.description, one_per, _fenced(table.code, "sql" if table.query else "python")]
    return "\n\n".join(filter(None, parts))


def _check_description(check: Check) -> str | None:
    if not isinstance(check, Declared):
        return check.guarantee or None
    written = check.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"name", "description"})
    settings = "\n".join(f"{key}: {value}" for key, value in hide_in(written).items())
    return hide(check.description) or _fenced(settings, "yaml")


def _fenced(code: str, language: str) -> str:
    fence = "`" * (max(map(len, re.findall(r"`{3,}", code)), default=2) + 1)
    return f"{fence}{language}\n{code.strip()}\n{fence}"
