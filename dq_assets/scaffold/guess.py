"""A setting that was drafted from files, with the reason for it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value", covariant=True)


@dataclass(frozen=True)
class Guess(Generic[Value]):
    value: Value
    """None leaves the setting out, so that only the evidence is written."""
    evidence: str = ""
    undecided: bool = False
    """The files do not settle it, and someone who knows the data should."""
