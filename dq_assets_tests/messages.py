"""Assert on the names and numbers in a message, so that its wording is free to change."""

import re


def mentions(text, *facts):
    """In this order. A number must not be part of a longer one."""
    patterns = [r"(?<!\d)" * fact[0].isdigit() + re.escape(fact) + r"(?!\d)" * fact[-1].isdigit() for fact in facts]
    return re.search(".*".join(patterns), text, re.DOTALL) is not None
