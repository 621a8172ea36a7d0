"""Write text for a YAML file that dq drafts or suggests."""

import json


def quoted(text: str) -> str:
    """On one line. JSON's escapes would spell an emoji as two halves, which YAML does not join."""
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(text, ensure_ascii=False))
