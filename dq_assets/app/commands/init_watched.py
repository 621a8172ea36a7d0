"""Draft watched/ from a database. Its password is written nowhere."""

import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import SecretStr, ValidationError

from dq_assets.adapters import adapter_for
from dq_assets.core import urls
from dq_assets.core.errors import QueryError, Unreachable, UsageError
from dq_assets.core.phrases import some
from dq_assets.engines.databases.settings import Connection
from dq_assets.project.project import Project
from dq_assets.scaffold import texts
from dq_assets.scaffold.guess import Guess
from dq_assets.scaffold.texts import write_draft
from dq_assets.scaffold.watched import WatchedDraft
from dq_assets.table_kinds.watched.tables import measured_in

CONNECTION, VARIABLE = "dwh", "DWH_URL"


@dataclass(frozen=True)
class DraftedDatabase:
    tables: dict[str, dict[str, Guess[object]]]
    """The settings of each, by its name in the project."""
    left_out: list[str]
    timezone: Guess[object]
    variable: str | None
    """One that must be set to the URL before a run."""


def draft_watched(
    folder: Path, url: str, schema: str | None, zone: str | None, now: str | None, tell: Callable[[str], None]
) -> DraftedDatabase:
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link stays a link)
    existing = Project.load(folder, offline=True) if (folder / "dq.yaml").exists() else None
    unzoned = Guess[object]("UTC", "The database does not say. Days begin in this zone.", undecided=True)
    timezone = Guess[object](existing.settings.timezone if existing else zone) if existing or zone else unzoned
    called, connection = _connection(url, str(timezone.value), existing)
    local = ZoneInfo(str(timezone.value))
    moment = datetime.fromisoformat(now) if now else datetime.now(UTC)
    moment = moment.astimezone(local) if moment.tzinfo else moment.replace(tzinfo=local)
    runner = adapter_for(called, connection, folder).runner(local.key, moment)
    drafts, left_out = {}, []
    with closing(runner.session):
        found = runner.session.tables(schema)
        taken, watched = _in_use(folder, existing, called)
        for (its_schema, table), name in zip(found, _names(found, taken), strict=True):
            tell(f"Measuring {its_schema}.{table}")
            draft = WatchedDraft(runner, its_schema, table, moment)
            if problem := _problem_with(draft, watched):
                left_out.append(f"{its_schema}.{table}: {problem}")
            else:
                drafts[name] = draft
            runner.session.rest()
        _link(drafts)
    if not drafts:
        raise UsageError(some(left_out, separator="\n") or f"{urls.shown(connection.url)} has no tables there.")
    owner = Guess[object](next(iter(existing.settings.owners)) if existing else texts.OWNER)
    common = {"owner": owner, "connection": Guess[object](called)}
    written = {f"watched/{n}.yaml": texts.watched_text(common | d.settings, d.checks) for n, d in drafts.items()}
    written_url, variable = _without_secret(connection)
    if not existing:
        connections = f"connections:\n  {called}: {{url: {texts.scalar(written_url)}}}\n"
        written["dq.yaml"] = texts.project_text(folder.name, timezone, connections)
    write_draft(folder, written, {})
    settings = {name: draft.settings for name, draft in drafts.items()}
    return DraftedDatabase(settings, left_out, timezone, None if existing else variable)


def _connection(url: str, zone: str, existing: Project | None) -> tuple[str, Connection]:
    try:
        connection = Connection(url=SecretStr(url), timezone=zone)
    except ValidationError:
        raise UsageError(f"--timezone {zone}: not a time zone such as America/New_York or UTC") from None
    for _, fault in connection.problems():
        raise UsageError(f"--from: {fault.removeprefix('`url`: ')}")
    for called, known in existing.settings.connections.items() if existing else ():
        if known.url == connection.url:
            return called, known
    if existing:
        raise UsageError(
            f'first add the database to dq.yaml: connections: {{{CONNECTION}: {{url: "${{{VARIABLE}}}"}}}}'
        )
    if file := adapter_for(CONNECTION, connection, Path()).file:
        connection = Connection(url=SecretStr(f"duckdb:///{file}"))
    return CONNECTION, connection


def _without_secret(connection: Connection) -> tuple[str, str | None]:
    """What dq.yaml says, and the variable that is still to be set."""
    url = connection.url.get_secret_value()
    if holding := sorted(name for name, value in os.environ.items() if value == url and name != "_"):
        return f"${{{holding[0]}}}", None
    return (f"${{{VARIABLE}}}", VARIABLE) if re.search(r"://[^/@]*:[^/]*@|\?", url) else (url, None)


def _in_use(folder: Path, existing: Project | None, connection: str) -> tuple[set[str], set[object]]:
    """The names under watched/, and the tables of this connection that they stand for."""
    taken = {path.stem for path in folder.glob("watched/**/*.y*ml")}
    tables = existing.tables.values() if existing and taken else ()
    return taken, measured_in(connection, tables)


def _names(tables: list[tuple[str, str]], taken: set[str]) -> list[str]:
    def plain(text: str) -> str:
        return re.sub(r"^(?=\d|$)", "t_", re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_"))

    times, names = Counter(plain(table) for _, table in tables), list[str]()
    for schema, table in tables:
        name = plain(table if times[plain(table)] == 1 and plain(table) not in taken else f"{schema}_{table}")
        spellings = (name if n == 1 else f"{name}_{n}" for n in range(1, len(tables) + len(taken) + 2))
        names.append(next(one for one in spellings if one not in names and one not in taken))
    return names


def _problem_with(draft: WatchedDraft, watched: set[object]) -> str | None:
    if draft.full_name in watched:
        return "it is watched already"
    try:
        return None if draft.rows.row_count and draft.settings else "it has no rows"
    except (QueryError, Unreachable) as error:
        if isinstance(error, Unreachable) and not error.slow:
            raise
        return str(error)


def _link(drafts: dict[str, WatchedDraft]) -> None:
    """Of two tables that refer to each other, only the first gets its check, since one must be judged first."""
    needs: dict[str, set[str]] = {}
    for name, draft in drafts.items():

        def may_refer_to(other: str, name: str = name) -> bool:
            try:
                TopologicalSorter(needs | {name: {other}}).prepare()
            except CycleError:
                return False
            return True

        needs[name] = draft.draft_checks({n: other for n, other in drafts.items() if may_refer_to(n)})
        draft.runner.session.rest()
