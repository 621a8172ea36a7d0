"""A kind of table, check, load mode or channel is the module of its name in its package. No list names them."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TypeVar

Base = TypeVar("Base")


@cache
def module_names(package: str) -> tuple[str, ...]:
    """This imports none of them."""
    return tuple(module.name for module in pkgutil.iter_modules(import_module(package).__path__))


def kind_named(kind: str, base: type[Base], package: str) -> type[Base] | None:
    """The subclass with that `kind`, from the module of that name. No other module is imported."""
    if kind not in module_names(package):
        return None
    classes = (value for value in vars(import_module(f"{package}.{kind}")).values() if isinstance(value, type))
    return next((cls for cls in classes if issubclass(cls, base) and vars(cls).get("kind") == kind), None)


def kinds_of(base: type[Base], package: str) -> dict[str, type[Base]]:
    """This imports every kind, so it is for a schema or an error message, and not for a night."""
    return {kind: cls for kind in module_names(package) if (cls := kind_named(kind, base, package))}


def table_kinds() -> tuple[str, ...]:
    """The layers of the tables whose rows are in a database."""
    return module_names("dq_assets.table_kinds")


@cache
def part_of_table_kind(layer: str, part: str) -> ModuleType | None:
    """One module of that kind's folder, if it has it."""
    name = f"dq_assets.table_kinds.{layer}.{part}"
    return import_module(name) if layer in table_kinds() and find_spec(name) else None
