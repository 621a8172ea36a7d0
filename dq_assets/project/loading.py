"""Find a project's tables, and put them in dependency order, with each `publish_together` group in one place."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from dq_assets.checks.base import Declared
from dq_assets.core.calendar import Calendar
from dq_assets.core.errors import UsageError, suggest
from dq_assets.core.kinds import part_of_table_kind, table_kinds
from dq_assets.core.names import TableName
from dq_assets.engines.parser import read_ahead
from dq_assets.project.model_tables import linked, model_table
from dq_assets.project.settings import ProjectSettings
from dq_assets.project.source_tables import source_tables
from dq_assets.project.tables import Model, Table
from dq_assets.project.yaml_file import YamlFile, read_text

YAML = (".yaml", ".yml")
MODELS_RANK = 5
"""Kinds of table are loaded in the order of their `RANK`, and run in that order where they are independent."""
SETTING = "publish_together"
Tables = Mapping[TableName, Table]


@dataclass
class Loader:
    """Collects a project's tables, and the faults of all its files."""

    folder: Path
    file: YamlFile
    settings: ProjectSettings
    calendar: Calendar
    tables: dict[TableName, Table] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    lacks_tables: bool = False
    """A fault has kept out a table that others may read, so a name that is not found may be right."""

    @contextmanager
    def collecting_errors(self, of_readable_tables: bool = True) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.errors.append(str(error))
            self.lacks_tables |= of_readable_tables

    def add(self, table: Table) -> None:
        if other := self.tables.get(table.name):
            raise UsageError(f"{table.file.shown}: {table.name} is also given by {other.file.shown}")
        self.tables[table.name] = table

    def yaml_files(self, folder: str) -> list[Path]:
        return _files(self.folder / folder, YAML)

    def read(self, layer: str, path: Path) -> tuple[TableName, YamlFile]:
        return _name(layer, path, self.folder), YamlFile(path, self.folder, self.file.unset)


def load_tables(folder: Path, file: YamlFile, settings: ProjectSettings, calendar: Calendar) -> dict[TableName, Table]:
    """Raises one error that lists the faults of every file.

    A project uses a kind of table if it has a folder, or a setting in dq.yaml, of that kind's name.
    """
    loader = Loader(folder, file, settings, calendar)
    steps: list[tuple[int, Callable[[Loader], None]]] = [(0, _load_sources), (MODELS_RANK, _load_models)]
    for layer in table_kinds():
        is_used = (folder / layer).is_dir() or getattr(settings, layer, None)
        if is_used and (kind := part_of_table_kind(layer, "tables")):
            steps.append((kind.RANK, kind.load))
    for _, load in sorted(steps, key=lambda step: step[0]):
        load(loader)
    tables = loader.tables
    if not loader.lacks_tables:
        loader.errors += _dangling(tables, file, settings)
    if errors := loader.errors or list(_out_of_reach(tables)):
        raise UsageError("\n".join(errors))
    if not tables:
        raise UsageError("the project has no tables: describe one in sources/<name>.yaml, or in watched/<name>.yaml")
    ordered: dict[TableName, Table] = {}
    for table in in_order(tables, settings.publish_together, file):
        ordered[table.name] = linked(table, ordered) if isinstance(table, Model) else table
    return ordered


def _load_sources(loader: Loader) -> None:
    for path in loader.yaml_files("sources"):
        with loader.collecting_errors():
            for table in source_tables(*loader.read("bronze", path), loader.settings, loader.calendar):
                loader.add(table)


def _load_models(loader: Loader) -> None:
    paths = _files(loader.folder / "models", (".sql", ".py", *YAML))
    present = set(paths)
    with suppress(UsageError):  # It is raised again below, among the others.
        read_ahead([read_text(path, path.name) for path in paths if path.suffix.lower() == ".sql"])
    for path in paths:
        with loader.collecting_errors():
            if found := _model_at(path, loader.folder, present, loader.file.unset):
                name, its_settings = found
                loader.add(model_table(name, path, its_settings, loader.settings, loader.calendar))


def _files(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    """A name that starts with `_` or `.` is not a table's."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in endings)
    return sorted(path for path in found if not any(part[0] in "._" for part in path.relative_to(folder).parts))


def _name(layer: str, path: Path, folder: Path) -> TableName:
    try:
        return TableName(f"{layer}.{path.stem}")
    except ValueError:
        shown = path.relative_to(folder).as_posix()
        raise UsageError(
            f"{shown}: a file's name is its table's, so use letters, digits and _, and start with a letter"
        ) from None


def _model_at(path: Path, folder: Path, files: set[Path], unset: set[str] | None) -> tuple[TableName, YamlFile] | None:
    """The name and the settings of the model whose code this is. None for a file of settings."""
    shown = path.relative_to(folder).as_posix()
    layer = shown.split("/")[1]
    if layer not in ("silver", "gold"):
        raise UsageError(f"{shown}: a model belongs in models/silver or models/gold")
    if path.suffix.lower() in YAML:
        if files.isdisjoint([path.with_suffix(".sql"), path.with_suffix(".py")]):
            raise UsageError(f"{shown}: there is no {path.stem}.sql or {path.stem}.py beside it")
        return None
    for ending in YAML:
        if path.with_suffix(ending) in files:
            return _name(layer, path, folder), YamlFile(path.with_suffix(ending), folder, unset)
    raise UsageError(f"{shown}: write {path.stem}.yaml beside it, with the model's `grain`")


def _dangling(tables: dict[TableName, Table], file: YamlFile, settings: ProjectSettings) -> Iterator[str]:
    """Names that refer to nothing, and quarantines that would share a name."""
    quarantines: dict[str, TableName] = {}
    renamed: dict[TableName, TableName] = {}
    for table in tables.values():
        for name in (name for name in table.depends_on if name not in tables):
            message = f"there is no table {name}. {suggest(name, tables)}"
            if isinstance(table, Model) and table.query and name in table.query.tables:
                yield f"{table.shown_path}, line {table.query.tables[name]}: {message}"
            else:
                declared = [check for check in table.checks if isinstance(check, Declared)]
                place = next((("checks", n) for n, c in enumerate(declared) if name in c.tables()), ("inputs",))
                yield str(table.file.error(place, message))
        if table.was and table.name.layer != "bronze":
            if table.was in tables:
                yield str(table.file.error(("was",), f"{table.was} is still in the project, so it was not renamed"))
            elif (first := renamed.setdefault(table.was, table.name)) != table.name:
                yield str(table.file.error(("was",), f"{first} also says that it was {table.was}"))
        if table.quarantines and (other := quarantines.setdefault(table.name.name, table.name)) != table.name:
            yield str(
                table.file.error(("checks",), f"{other} already uses quarantine.{other.name}; rename one of them")
            )
    yield from (str(file.error(place, message)) for place, message in settings.problems_with(tables))
    sources = [name.name for name in tables if name.layer == "bronze"]
    for n, event in enumerate(settings.calendar.events):
        for source in (source for source in event.sources if source not in sources):
            event_place = ("calendar", "events", n, "sources")
            yield str(file.error(event_place, f"there is no source `{source}`. {suggest(source, sources)}"))


def _out_of_reach(tables: dict[TableName, Table]) -> Iterator[str]:
    """One query cannot read tables that are in two places."""

    for table in tables.values():
        for name in (name for name in table.inputs if table.name.is_stored and not name.is_stored):
            yield f"{table.file.shown}: a model cannot read {name}, which dq does not gate. Pull it in as a source"
        for n, check in enumerate(check for check in table.checks if isinstance(check, Declared)):
            for name in check.tables():
                if tables[name].carries:
                    yield str(table.file.error(("checks", n), f"{name} has no rows of its own to compare with"))
                elif check.joins and tables[name].connection != table.connection:
                    message = (
                        f"{name} is in another database, so one query cannot read it. Use `reconcile` or `references`"
                    )
                    yield str(table.file.error(("checks", n), message))


def in_order(tables: Tables, groups: Sequence[Sequence[TableName]], file: YamlFile) -> list[Table]:
    """Each after all that it depends on. The tables of a group follow one another, and each knows its group."""
    _refuse_unfit(tables, groups, file)
    group_of: dict[TableName, tuple[TableName, ...]] = {name: (name,) for name in tables}
    for group in groups:
        group_of |= dict.fromkeys(group, _within(group, tables))
    graph = {
        group: [group_of[other] for name in group for other in tables[name].depends_on if group_of[other] != group]
        for group in group_of.values()
    }
    try:
        ordered = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1]
        if not (together := next((group for group in cycle if len(group) > 1), None)):
            raise _cycle([name for (name,) in cycle], tables) from None
        between = ", ".join(name for group in dict.fromkeys(cycle) if group != together for name in group)
        message = f"{between} must be built after one of {', '.join(together)} and before another. List them together"
        raise file.error((SETTING,), message) from None
    if reads_itself := next((name for name, table in tables.items() if name in table.inputs), None):
        raise _cycle([reads_itself, reads_itself], tables)
    return [replace(tables[name], together=group) if group[1:] else tables[name] for group in ordered for name in group]


def _refuse_unfit(tables: Tables, groups: Sequence[Sequence[TableName]], file: YamlFile) -> None:
    seen: set[TableName] = set()
    for n, group in enumerate(groups):
        if len(group) < 2:
            raise file.error((SETTING, n), "a group has two tables or more: [[gold.totals, gold.detail]]")
        for name in group:
            if name not in tables:
                raise file.error((SETTING, n), f"there is no table {name}. {suggest(name, tables)}")
            if name.layer not in ("silver", "gold"):
                raise file.error((SETTING, n), f"a group is of silver and gold tables, and {name} is neither")
            if name in seen:
                raise file.error((SETTING, n), f"{name} is listed twice. Groups that share a table are one group")
            seen.add(name)


def _within(group: Collection[TableName], tables: Tables) -> tuple[TableName, ...]:
    """Checks may name each other's tables, since all are staged before any is judged. What decides rows may not."""

    def ordered(needs: Mapping[TableName, Iterable[TableName]]) -> tuple[TableName, ...]:
        graph = {name: [other for other in needs[name] if other in group and other != name] for name in group}
        return tuple(TopologicalSorter(graph).static_order())

    try:
        return ordered({name: tables[name].depends_on for name in group})
    except CycleError:
        sorted_by = {name: [t for check in tables[name].quarantines for t in check.tables()] for name in group}
    try:
        return ordered({name: [*tables[name].inputs, *sorted_by[name]] for name in group})
    except CycleError as error:
        raise _cycle(error.args[1], tables) from None


def _cycle(names: Sequence[TableName], tables: Tables) -> UsageError:
    message = f"{tables[names[0]].file.shown}: these depend on each other: {' -> '.join(names)}"
    if all(before not in tables[after].inputs for before, after in pairwise(names)):
        message += f". Tables whose checks name each other are listed in `{SETTING}`"
    return UsageError(message)
