"""What a browser sent in an address or a posted form, and the form for signing in with a token."""

import re
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dq_assets.web.rendering import rendered
from dq_assets.web.sign_in import SESSION_SECONDS, TokenSignIn, plain_name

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


def sign_in_form(request: Request, sign_in: TokenSignIn) -> Response:
    """It stands in for the page that was asked for, and leads on to it."""
    asked = sign_in.without_tokens(request.url.path + (f"?{request.url.query}" if request.url.query else ""))
    return rendered("sign_in.html", 401, then=own_page(asked if request.method == "GET" else None), problem="")


def sign_in_route(sign_in: TokenSignIn) -> Route:
    async def start(request: Request) -> Response:
        if request.method != "POST":
            return rendered("sign_in.html", then="/", problem="")
        fields = await fields_of(request)
        name, then = plain_name(sign_in.without_tokens(fields.get("name", ""))), own_page(fields.get("then"))
        if not name or not (session := sign_in.session(name, fields.get("token", ""))):
            problem = "That is not the token." if name else "Give your name: it goes with what you decide."
            return rendered("sign_in.html", 401, then=then, problem=problem)
        response, secure = RedirectResponse(then, 303), request.headers["origin"].startswith("https:")
        # Lax and not strict, or a link from a chat app would arrive signed out.
        response.set_cookie(sign_in.cookie, session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
        return response

    return Route("/sign-in", start, methods=["GET", "POST"])
