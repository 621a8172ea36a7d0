"""A kind of check or channel is known by having a module in its package. No list names them."""

import pkgutil
import sys
from importlib import import_module
from typing import TypeVar

Base = TypeVar("Base")


def kinds_of(base: type[Base]) -> dict[str, type[Base]]:
    """The subclasses that name a `kind`, among the modules beside the base's own."""
    package = sys.modules[base.__module__.rpartition(".")[0]]
    modules = (import_module(f"{package.__name__}.{module.name}") for module in pkgutil.iter_modules(package.__path__))
    classes = (value for module in modules for value in vars(module).values() if isinstance(value, type))
    return {vars(cls)["kind"]: cls for cls in classes if issubclass(cls, base) and "kind" in vars(cls)}
