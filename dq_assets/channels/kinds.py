"""The kinds of channel that can be written under `channels:`, found among this package's modules."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from dq_assets.channels.base import Channel
from dq_assets.core.errors import suggest


@cache
def channel_kinds() -> dict[str, type[Channel]]:
    modules = (import_module(f"{__package__}.{m.name}") for m in pkgutil.iter_modules([str(Path(__file__).parent)]))
    classes = (value for module in modules for value in vars(module).values() if isinstance(value, type))
    return {cls.kind: cls for cls in classes if issubclass(cls, Channel) and "kind" in vars(cls)}


def declared_channel(settings: Any) -> Channel:
    kinds = channel_kinds()
    if not isinstance(settings, dict) or not isinstance(kind := settings.get("type"), str):
        raise ValueError(f"a channel is written as {{type: ..., ...}}. {suggest('', kinds)}")
    if kind not in kinds:
        raise ValueError(f"`{kind}` is not a type of channel. {suggest(kind, kinds)}")
    return kinds[kind].model_validate(settings)
