import ast

import pytest

from dq_assets.core.settings import fingerprint
from dq_assets.project.code_fingerprint import of_python, of_sql

# Python 3.11, 3.12 and 3.13 each print this back differently, and give it different trees.
CHANGEABLE = """
def build(orders, width=4):
    label = lambda: f"{orders['id']!r:>{width}} \\N{SNOWMAN}" "of" f"{len(orders)=}"
    for n, (a, b) in enumerate(orders[1:, ...]):
        yield {**a, None: u"b"}, 1e100, b""
"""


@pytest.mark.parametrize(
    "same",
    [
        "SELECT a,b\r\n  FROM t WHERE a>=-1;\n",
        "select a, -- the first's\n b /* and\n the second's */ from t where a >= -1 -- ;",
    ],
)
def test_layout_and_comments_are_no_change_to_sql(same):
    assert of_sql(same) == of_sql("select a, b from t where a >= -1")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("select 'a  b'", "select 'a b'"),
        ("select 'it''s -- 1'", "select 'it''s -- 2'"),
        ("select 'a''b'", "select 'a' 'b'"),
        ("select 'AND'", "select 'and'"),
        (r"select e'\' -- 1'", r"select e'\' -- 2'"),
        ("select $x$ -- 1$x$", "select $x$ -- 2$x$"),
        ('select "/* 1 */"', 'select "/* 2 */"'),
        ("select /* /* */ it's */ '-- 1'", "select /* /* */ it's */ '-- 2'"),
        ("select 1 as net", "select 1 as Net"),
        ("select 1 - -2", "select 1 --2"),
        ("select 5! = 120", "select 5 != 120"),
    ],
)
def test_anything_else_is(one, other):
    assert of_sql(one) != of_sql(other)


def test_only_layout_and_comments_are_no_change_to_python():
    meanings = [of_python(ast.parse(code)) for code in ("x=f('a',0)", 'x = f(\n"a", 0,\n)  # why', "x=f('a',None)")]
    assert meanings[0] == meanings[1] != meanings[2]


def test_every_python_gives_a_pandas_model_the_same_fingerprint():
    assert fingerprint(of_python(ast.parse(CHANGEABLE))) == "f322953e2e808236"
