"""A dbt project's folder and its profile. dq only reads them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import SecretStr
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.settings import fingerprint
from dq_assets.dbt.settings import DbtSettings
from dq_assets.engines.databases.settings import Connection

GATED_ADAPTERS = ("postgres", "duckdb")
_CODE = {
    "model-paths": "models",
    "seed-paths": "seeds",
    "test-paths": "tests",
    "snapshot-paths": "snapshots",
    "macro-paths": "macros",
    "packages-install-path": "dbt_packages",
}
_VARIABLE = re.compile(r"""env_var\(\s*['"](\w+)['"]\s*(,?)""")


@dataclass(frozen=True, eq=False)
class DbtFiles:
    settings: DbtSettings
    home: Path
    """The dq project's folder."""
    offline: bool = False

    @cached_property
    def folder(self) -> Path:
        return (self.home / Path(self.settings.project).expanduser()).resolve()

    @property
    def work(self) -> Path:
        """dq's own, and all of it can be made again."""
        return self.home / ".dbt"

    @cached_property
    def project(self) -> dict[str, Any]:
        return _read(self.folder / "dbt_project.yml")

    def paths(self, setting: str) -> list[str]:
        paths = self.project.get(setting) or _CODE[setting]
        return [paths] if isinstance(paths, str) else list(paths)

    @property
    def artifacts(self) -> Path:
        """Where the team's own runs leave theirs."""
        return self.folder / (
            os.environ.get("DBT_TARGET_PATH") or self.rendered(self.project.get("target-path", "target"))
        )

    @cached_property
    def profiles_file(self) -> Path:
        """Found as dbt finds it."""
        if named := self.settings.profiles_dir or os.environ.get("DBT_PROFILES_DIR"):
            return (self.home / Path(named).expanduser()).resolve() / "profiles.yml"
        beside = self.folder / "profiles.yml"
        return beside if beside.exists() else Path.home() / ".dbt" / "profiles.yml"

    @cached_property
    def profiles(self) -> dict[str, Any]:
        return _read(self.profiles_file)

    @property
    def profile_name(self) -> str:
        called = self.rendered(self.project.get("profile", ""))
        if called not in self.profiles:
            raise UsageError(f"{self.profiles_file} has no profile `{called}`. {suggest(called, self.profiles)}")
        return called

    @property
    def target(self) -> str:
        profile = self.profiles[self.profile_name]
        target = self.settings.target or os.environ.get("DBT_TARGET") or self.rendered(profile.get("target", "default"))
        if target not in (outputs := profile.get("outputs", {})):
            raise UsageError(f"the dbt profile has no target `{target}`. {suggest(target, outputs)}")
        return target

    def output(self, *keys: str) -> str:
        """The first of these settings that the target has."""
        output = self.profiles[self.profile_name]["outputs"][self.target]
        return next((self.rendered(output[key]) for key in keys if output.get(key) is not None), "")

    @cached_property
    def connection(self) -> Connection:
        """To the database that the profile names."""
        adapter = self.output("type")
        if adapter == "duckdb":
            if not (path := self.output("path")) or ":" in path.partition("/")[0]:
                raise UsageError("the dbt profile must keep its DuckDB database in a file, which `path` names")
            return Connection(url=SecretStr(f"duckdb:///{(self.folder / path).resolve()}"))
        if adapter != "postgres":
            raise UsageError(f"dq.yaml: name the `connection` through which dq reaches this dbt project's {adapter}")
        options = {key: value for key in ("sslmode", "sslrootcert", "sslcert", "sslkey") if (value := self.output(key))}
        options |= {"options": f"-c role={role}"} if (role := self.output("role")) else {}
        user, password, database = (
            quote(self.output(*k), safe="") for k in (["user"], ["password", "pass"], ["dbname", "database"])
        )
        host = self.output("host")
        options |= {"host": host} if host.startswith("/") else {}
        address = f"{'' if 'host' in options else host}:{self.output('port') or 5432}"
        query = f"?{urlencode(options, quote_via=quote)}" if options else ""
        return Connection(url=SecretStr(f"postgresql://{user}:{password}@{address}/{database}{query}"))

    @property
    def environment(self) -> dict[str, str]:
        """For what connects to nothing, a variable that is not set gets a stand-in."""
        needed = (name for name, default in self._variables() if not default) if self.offline else ()
        return dict.fromkeys(needed, "1") | dict(os.environ)

    def digest(self) -> str:
        """Changes with anything that can change what the project holds."""
        if self.settings.mode == "watch":
            manifest = self.artifacts / "manifest.json"
            return fingerprint(manifest.exists() and manifest.stat().st_mtime_ns)
        folders = [self.folder / path for setting in _CODE for path in self.paths(setting)]
        files = [*self.folder.glob("*.y*ml"), self.profiles_file, *(f for folder in folders for f in _walk(folder))]
        stats = sorted((str(f), (stat := f.stat()).st_size, stat.st_mtime_ns) for f in files if f.is_file())
        variables = [
            os.environ.get(name) for name, _ in self._variables() if not re.search("PASS|SECRET|TOKEN|KEY", name)
        ]
        return fingerprint(stats, self.settings, variables, sorted(self.environment.keys() - os.environ.keys()))

    def rendered(self, value: object) -> str:
        if "{" not in str(value):
            return str(value)
        from jinja2 import TemplateError
        from jinja2.sandbox import SandboxedEnvironment

        def env_var(name: str, default: str | None = None) -> str:
            if (found := self.environment.get(name, default)) is None:
                raise UsageError(f"the dbt project needs the environment variable {name}, which is not set")
            return found

        jinja = SandboxedEnvironment()
        jinja.filters.update(dict.fromkeys(("as_number", "as_text", "as_bool", "as_native"), str))
        try:
            return jinja.from_string(str(value)).render(env_var=env_var)
        except TemplateError:
            return str(value)

    def _variables(self) -> list[tuple[str, str]]:
        files = (self.folder / "dbt_project.yml", self.profiles_file)
        return sorted(
            {found for file in files if file.is_file() for found in _VARIABLE.findall(file.read_text("utf-8"))}
        )


def _walk(folder: Path) -> Iterator[Path]:
    for root, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("integration_tests", "__pycache__")]
        yield from (Path(root, name) for name in files)


def _read(file: Path) -> dict[str, Any]:
    try:
        found = YAML(typ="safe", pure=True).load(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    except (YAMLError, UnicodeDecodeError):
        found = None  # Its complaint would quote the line, which may hold a password.
    if not isinstance(found, dict):
        raise UsageError(f"{file}: it is not YAML that dbt can read")
    return found
