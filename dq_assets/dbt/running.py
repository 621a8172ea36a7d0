"""Run the team's own `dbt`, so that it writes nothing in their folder."""

import copy
import json
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from dq_assets.checks.context import Report
from dq_assets.core.errors import BuildError, UsageError
from dq_assets.dbt.files import GATED_ADAPTERS, DbtFiles
from dq_assets.dbt.manifest import Manifest, read_artifact, read_manifest
from dq_assets.dbt.staging import SUFFIX, shadow_of
from dq_assets.engines.duck_files import catalog_name
from dq_assets.state.encoding import from_json, to_json

GATED_KINDS = ("table", "view", "incremental", "snapshot", "seed", "source")


@dataclass(frozen=True)
class Dbt:
    files: DbtFiles
    lock: IO[bytes]
    database_file: Path | None = None
    """For DuckDB: where it builds, in place of the profile's `path`."""

    @property
    def target_path(self) -> Path:
        return self.files.work / "target"

    @property
    def in_a_shadow(self) -> bool:
        return self.files.settings.mode == "gate" and self.files.output("type") == "postgres"

    @property
    def selection(self) -> list[str]:
        return ["--select", *self.files.settings.select] if self.files.settings.select else []

    def results(self, *arguments: str) -> dict[str, Report]:
        """Of each node that the command reached. Raises if it reached none."""
        (file := self.target_path / "run_results.json").unlink(missing_ok=True)
        ended = self.call(*arguments)
        if ended.returncode not in (0, 1) or not file.exists():
            raise BuildError(f"dbt {arguments[0]} failed: {_complaint(ended)}")
        return reports_in(read_artifact(file))

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        files, executable = self.files, executable_of(self.files)
        with TemporaryDirectory(prefix="dq-dbt-") as folder:
            self._write_profile(Path(folder))
            places = {
                "project-dir": shadow_of(files) if self.in_a_shadow else files.folder,
                "profiles-dir": folder,
                "target-path": self.target_path,
                "log-path": folder,  # Its log quotes SQL and values.
                "target": files.target,
            }
            line = [executable, *arguments, "--no-use-colors", *(f"--{key}={value}" for key, value in places.items())]
            # A dbt that outlives a killed dq keeps the lock, and the next run waits for it.
            return subprocess.run(
                line,
                cwd=files.folder,
                env=files.environment | {"DBT_FAIL_FAST": "false", "DBT_WRITE_JSON": "true"},
                capture_output=True,
                text=True,
                errors="replace",
                pass_fds=[self.lock.fileno()],
            )

    def _write_profile(self, folder: Path) -> None:
        files = self.files
        if not self.database_file:
            (folder / "profiles.yml").symlink_to(files.profiles_file)
            return
        profile = copy.deepcopy(files.profiles[files.profile_name])
        profile["outputs"][files.target]["path"] = str(self.database_file)
        others = {key: value for key, value in files.profiles.items() if key == "config"}
        (folder / "profiles.yml").write_text(json.dumps({files.profile_name: profile, **others}, default=str))


def executable_of(files: DbtFiles) -> str:
    named = files.settings.executable
    if not (found := shutil.which(str(files.home / Path(named).expanduser()) if "/" in named else named)):
        raise UsageError(f"there is no program `{named}`. Install dbt, or say in dq.yaml where it is: `dbt.executable`")
    return found


def staged_file(database: Path) -> Path:
    """Beside it, so that it can be renamed into place; and of the same name, which its views know it by."""
    return database.with_name(f".{database.name}.dq-staging") / database.name


@contextmanager
def opened(files: DbtFiles, database: Path | None = None) -> Iterator[Dbt]:
    """One at a time. `database` is the DuckDB file that is being gated."""
    import fcntl

    files.work.mkdir(exist_ok=True)
    (files.work / ".gitignore").write_text("*\n")
    with (files.work / "lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Dbt(files, lock, database and staged_file(database))


def reports_in(run_results: dict[str, Any]) -> dict[str, Report]:
    return {
        one["unique_id"]: Report(
            one["status"],
            _without_rows(one.get("message") or ""),
            one.get("failures"),
            (one.get("compiled_code") or "") if one["status"] in ("fail", "warn") else "",
        )
        for one in run_results["results"]
    }


def manifest_of(files: DbtFiles, database: Path | None) -> Manifest:
    """dbt takes seconds to give it, so it is kept until the project changes."""
    artifact, kept = files.artifacts / "manifest.json", files.work / "manifest.json"
    if files.settings.mode == "watch":
        if not artifact.exists():
            raise UsageError(f"there is no {artifact}. In `mode: watch`, dq reads what your own dbt run leaves there")
    else:
        if (adapter := files.output("type")) not in GATED_ADAPTERS:
            raise UsageError(f"dq gates dbt on Postgres and DuckDB, and not on {adapter}. Use `mode: watch`")
        executable_of(files)
    digest = files.digest()
    if kept.exists() and (manifest := from_json(Manifest, kept.read_text())).digest == digest:
        return manifest
    with opened(files, database) as dbt:
        manifest = read_manifest(artifact) if files.settings.mode == "watch" else _parsed(dbt)
        manifest = replace(manifest, digest=digest)
        kept.with_suffix(".new").write_text(to_json(manifest))
        kept.with_suffix(".new").replace(kept)
    return manifest


def _parsed(dbt: Dbt) -> Manifest:
    """With the schemas that it will be published in."""
    select = dbt.selection
    listing = ["ls", "--quiet", "--output=json", "--output-keys=unique_id", *select]
    ended = dbt.call(*(listing if select else ["parse"]))
    if ended.returncode:
        raise UsageError(f"dbt cannot read {dbt.files.folder}: {_complaint(ended)}")
    selected = re.findall(r'"unique_id": "([^"]+)"', ended.stdout) if select else None
    manifest = read_manifest(dbt.target_path / "manifest.json", selected)
    if problems := list(_escapes(manifest, dbt)):
        raise UsageError("\n".join(problems))
    suffix = SUFFIX if dbt.in_a_shadow else ""
    nodes = {id_: replace(node, schema=node.schema.removesuffix(suffix)) for id_, node in manifest.nodes.items()}
    return replace(manifest, nodes=nodes)


def _escapes(manifest: Manifest, dbt: Dbt) -> Iterator[str]:
    """Whatever would be readable before it is checked. In a copy of a DuckDB file, only what goes to another file."""
    built = [node for node in manifest.nodes.values() if node.selected and not node.is_source]
    catalog = catalog_name(dbt.database_file) if dbt.database_file else None
    for node in built:
        if node.kind not in GATED_KINDS:
            yield f"{node.name} is materialized as {node.kind}, which dq cannot stage. Leave it out with `dbt.select`"
        elif dbt.in_a_shadow and not node.schema.endswith(SUFFIX):
            remedy = "Give it `schema` in place of `target_schema`" if node.kind == "snapshot" else "Leave it out"
            yield f"the {node.kind} {node.name} would write to {node.schema}, outside staging. {remedy}"
        elif catalog and node.database.lower() != catalog.lower():
            yield f"{node.name} would write to another database, {node.database}. Leave it out with `dbt.select`"
    if dbt.in_a_shadow and not dbt.files.settings.allow_hooks:
        for hook in manifest.outside_writes:
            yield f"{hook}, outside staging. Name it by `this` or `ref` or, to let it: `dbt.allow_hooks: true`"


def _complaint(ended: subprocess.CompletedProcess[str]) -> str:
    lines: Sequence[str] = [re.sub(r"^[\d:]{8}\s+", "", line) for line in (ended.stdout + ended.stderr).splitlines()]
    first = next((n for n, line in enumerate(lines) if "error" in line.lower()), max(len(lines) - 3, 0))
    return _without_rows(" ".join(lines[first : first + 6]))


def _without_rows(message: str) -> str:
    """Postgres quotes the whole of a failing row as its error's detail."""
    return " ".join(message.partition("DETAIL:")[0].split())[:600]
