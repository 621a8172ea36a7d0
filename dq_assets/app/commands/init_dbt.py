"""Draft a project around a dbt project, which stays as it is."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.core.errors import UsageError
from dq_assets.dbt.files import GATED_ADAPTERS, DbtFiles
from dq_assets.dbt.manifest import Node
from dq_assets.dbt.running import manifest_of
from dq_assets.dbt.settings import DbtSettings
from dq_assets.scaffold import texts
from dq_assets.scaffold.guess import Guess
from dq_assets.scaffold.texts import write_draft


@dataclass(frozen=True)
class DraftedDbt:
    nodes: list[Node]
    owners: list[str]
    timezone: Guess[object]


def draft_dbt(folder: Path, dbt_folder: Path, zone: str | None) -> DraftedDbt:
    folder, dbt_folder = folder.resolve(), dbt_folder.resolve()
    written = Path(os.path.relpath(dbt_folder, folder)).as_posix()
    if folder == dbt_folder:
        raise UsageError("give dq a folder of its own, since it too has one called models")
    if (folder / "dq.yaml").exists():
        raise UsageError(
            f"{folder} is a project already. Add to its dq.yaml: dbt: {{project: {texts.scalar(written)}}}"
        )
    with TemporaryDirectory(prefix="dq-") as scratch:
        files = DbtFiles(DbtSettings(project=str(dbt_folder)), Path(scratch))
        if (adapter := files.output("type")) not in GATED_ADAPTERS:
            raise UsageError(
                f"dq gates dbt on Postgres and DuckDB, and not on {adapter}. To watch it, write in dq.yaml:"
                f" dbt: {{project: {texts.scalar(written)}, mode: watch, connection: NAME}}"
            )
        nodes = list(manifest_of(files, Path(files.connection.file) if adapter == "duckdb" else None).nodes.values())
    emails = {node.owner: node.owner_email for node in nodes if node.owner and node.owner != texts.OWNER}
    owners = {
        owner: {"email": email} if re.fullmatch(r"[\w.+-]+@[\w.-]+", email) else {} for owner, email in emails.items()
    }
    more = "".join(f"  {texts.scalar(owner)}: {texts.scalar(settings)}\n" for owner, settings in sorted(owners.items()))
    more += f"dbt:\n  project: {texts.scalar(written)}\n  target: {texts.scalar(files.target)}\n"
    timezone = Guess[object](zone) if zone else Guess[object]("UTC", "Days begin in this zone.", undecided=True)
    write_draft(folder, {"dq.yaml": texts.project_text(folder.name, timezone, more)}, {})
    return DraftedDbt(nodes, [texts.OWNER, *sorted(owners)], timezone)
