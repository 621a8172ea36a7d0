"""A model's code without its layout and comments, which is what its fingerprint is made from.

Fingerprints are stored, and a table whose fingerprint changes is built again. So nothing here may depend on the version
of Python or DuckDB, as `ast.unparse`, `ast.dump` and DuckDB's syntax tree all do.
"""

import ast
import re

_TOKEN = re.compile(
    r"""
      --[^\n\r]* | /\*(?:(?!/\*).)*?\*/ | ;         # left out
    | (
          /\*.*                                     # after a nested comment, everything counts
        | [eE]'(?:\\.|''|[^'])*' | '(?:''|[^'])*' | "(?:""|[^"])*" | \$(\w*)\$.*?\$\2\$
        | \w[\w$]* | [<>!]= | \S
      )
    """,
    re.VERBOSE | re.DOTALL,
)
_KEYWORD = re.compile(
    "all|and|as|asc|by|case|cast|desc|distinct|else|end|from|group|having|in|inner|is|join|left|limit|not|null|on|or"
    "|order|over|partition|qualify|select|then|union|using|when|where|with",
    re.IGNORECASE | re.ASCII,
)
"""Never add to these. The case of any other word counts, since it may name a column."""


def of_sql(code: str) -> list[str]:
    tokens = (token for token, _ in _TOKEN.findall(code) if token)
    return [token.lower() if _KEYWORD.fullmatch(token) else token for token in tokens]


def of_python(node: object) -> object:
    """Empty fields are left out, so that one which a later Python adds changes nothing."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # Some releases pad an f-string's parts with empty text.
        return {"JoinedStr": [part for part in map(of_python, node.values) if part != "''"]}
    if isinstance(node, ast.AST):
        fields = sorted((name, of_python(value)) for name, value in ast.iter_fields(node) if value not in (None, []))
        return {type(node).__name__: fields}
    return [*map(of_python, node)] if isinstance(node, list) else node
