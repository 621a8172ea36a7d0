"""What every request must pass before anything is read: its host name, its origin, and its visitor's rights."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp

from dq_assets.web.forms import sign_in_form
from dq_assets.web.rendering import notice
from dq_assets.web.sign_in import SignIn, TokenSignIn, address_of

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self';"
    " frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # Under no-referrer, a browser would not name the origin of our own forms.
    "X-Content-Type-Options": "nosniff",
}
FOR_READERS = ("/report", "/sign-out")


class Guard(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, sign_in: SignIn, names: Collection[str], public_url: str) -> None:
        super().__init__(app)
        self.sign_in, self.names, self.public_url = sign_in, names, public_url

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._refusal(request) or await call_next(request)
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        if not self._is_own_host(request):
            return notice(421, "Not this address", "The console answers only to its own host names.")
        if request.method not in ("GET", "HEAD") and not self._is_own_form(request):
            return notice(403, "Nothing was done", "That form did not come from the console's own page.")
        path, by_token = request.scope["path"], self.sign_in if isinstance(self.sign_in, TokenSignIn) else None
        if by_token and path == "/sign-in":
            return None
        if not (visitor := self.sign_in.visitor(request)):
            return sign_in_form(request, by_token) if by_token else notice(403, "Not signed in", self.sign_in.refusal)
        request.state.visitor = visitor
        if visitor.operator or path in FOR_READERS:
            return None
        if path == "/":
            return RedirectResponse("/report", 303)
        return notice(403, "Only the report is open to you", "This page is for those on call.", back="/report")

    def _is_own_host(self, request: Request) -> bool:
        """Another site can point its own name at this address, and its scripts could then read the pages."""
        name, _ = _name_and_port(f"//{request.headers.get('host', '')}")
        reached = address_of((request.scope.get("server") or ("",))[0])
        return name in self.names or (reached is not None and address_of(name) == reached)

    def _is_own_form(self, request: Request) -> bool:
        """Every browser names the origin of a form that it posts, and no page can change that."""
        origin, host = request.headers.get("origin", ""), request.headers.get("host", "")
        if request.headers.get("sec-fetch-site", "same-origin") != "same-origin" or "://" not in origin:
            return False
        return origin.partition("://")[2].lower() == host.lower() or _origin(origin) == _origin(self.public_url)


def _origin(url: str) -> tuple[str, str, int]:
    scheme, (name, port) = url.partition("://")[0].lower(), _name_and_port(url)
    return scheme, name, port or (443 if scheme == "https" else 80)


def _name_and_port(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None
