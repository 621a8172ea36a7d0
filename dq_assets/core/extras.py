"""Libraries that are installed only by those who need them."""

from importlib.util import find_spec

from dq_assets.core.errors import UsageError


def require(module: str, extra: str, needed_by: str) -> None:
    if find_spec(module) is None:
        raise UsageError(f"{needed_by} needs the `{extra}` extra: pip install 'dq-assets[{extra}]'")
