"""What a browser sent: the fields of an address, and of a posted form."""

import re
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

MOST_BYTES = 20_000
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


async def fields_of(request: Request) -> dict[str, str]:
    """Each on one line, since a reason goes into messages whose lines have a meaning."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MOST_BYTES:
            raise HTTPException(413, "That form is too large.")
    pairs = [*request.query_params.multi_items(), *parse_qsl(body.decode(errors="replace"))]
    return {name: text for name, value in pairs if (text := _CONTROL.sub(" ", value).strip())}


def own_page(path: str | None, otherwise: str = "/") -> str:
    """A link that someone was sent must not lead on to another site."""
    return path if path and re.fullmatch(r"/(?!/)[\w./?=&%:+-]*", path, re.ASCII) else otherwise
