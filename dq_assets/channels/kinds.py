"""The kinds of channel that can be written under `channels:`, found among this package's modules."""

from functools import cache
from typing import Any

from dq_assets.channels.base import Channel
from dq_assets.core.errors import suggest
from dq_assets.core.kinds import kinds_of


@cache
def channel_kinds() -> dict[str, type[Channel]]:
    return kinds_of(Channel, "dq_assets.channels")  # type: ignore[type-abstract]


def declared_channel(settings: Any) -> Channel:
    kinds = channel_kinds()
    if not isinstance(settings, dict) or not isinstance(kind := settings.get("type"), str):
        raise ValueError(f"a channel is written as {{type: ..., ...}}. {suggest('', kinds)}")
    if kind not in kinds:
        raise ValueError(f"`{kind}` is not a type of channel. {suggest(kind, kinds)}")
    return kinds[kind].model_validate(settings)
