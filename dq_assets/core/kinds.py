"""A kind of check, load mode or channel is known by having a module in its package. No list names them."""

import pkgutil
from importlib import import_module
from typing import TypeVar

Base = TypeVar("Base")


def kinds_of(base: type[Base], package_name: str) -> dict[str, type[Base]]:
    """The subclasses that name a `kind`, among the package's modules."""
    package = import_module(package_name)
    modules = (import_module(f"{package.__name__}.{module.name}") for module in pkgutil.iter_modules(package.__path__))
    classes = (value for module in modules for value in vars(module).values() if isinstance(value, type))
    return {vars(cls)["kind"]: cls for cls in classes if issubclass(cls, base) and "kind" in vars(cls)}
