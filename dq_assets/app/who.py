"""The name that goes on a decision or an acknowledgement."""

import getpass


def named_or_os_user(typed: str | None) -> str:
    try:
        return " ".join((typed or "").split()) or getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        return "unknown"
