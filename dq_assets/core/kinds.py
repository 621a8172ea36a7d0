"""A kind of table, check, load mode or channel is known by having a module in its package. No list names them."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TypeVar

Base = TypeVar("Base")


def kinds_of(base: type[Base], package_name: str) -> dict[str, type[Base]]:
    """The subclasses that name a `kind`, among the package's modules."""
    package = import_module(package_name)
    modules = (import_module(f"{package.__name__}.{module.name}") for module in pkgutil.iter_modules(package.__path__))
    classes = (value for module in modules for value in vars(module).values() if isinstance(value, type))
    return {vars(cls)["kind"]: cls for cls in classes if issubclass(cls, base) and "kind" in vars(cls)}


@cache
def table_kinds() -> tuple[str, ...]:
    """The layers of the tables whose rows are in a database. This imports none of their code."""
    return tuple(module.name for module in pkgutil.iter_modules(import_module("dq_assets.table_kinds").__path__))


@cache
def part_of_table_kind(layer: str, part: str) -> ModuleType | None:
    """One module of that kind's folder, if it has it."""
    name = f"dq_assets.table_kinds.{layer}.{part}"
    return import_module(name) if layer in table_kinds() and find_spec(name) else None
