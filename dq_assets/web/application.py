"""The console's addresses."""

from collections.abc import Callable, Collection

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dq_assets.app.commands.proposals import Proposal, Rejection, Release, Rollback, Snooze
from dq_assets.web import actions, pages
from dq_assets.web.guard import Guard
from dq_assets.web.rendering import notice
from dq_assets.web.sessions import sign_in_route
from dq_assets.web.sign_in import TokenSignIn
from dq_assets.web.visits import Console, Visit, endpoint

DECISIONS: dict[str, type[Proposal]] = {
    "/release": Release,
    "/reject": Rejection,
    "/rollback": Rollback,
    "/snooze": Snooze,
}


def application(console: Console, names: Collection[str], public_url: str) -> Starlette:
    def route(method: str, path: str, handle: Callable[[Visit], Response]) -> Route:
        return Route(path, endpoint(console, handle), methods=[method])

    routes = [
        route("GET", "/", pages.overview),
        route("GET", "/incidents/{id}", pages.incident),
        route("GET", "/tables/{table}", pages.table),
        route("GET", "/report", pages.report),
        route("POST", "/incidents/{id}/acknowledge", actions.acknowledge),
        route("POST", "/run", actions.run),
    ]
    for path, kind in DECISIONS.items():
        deciding = actions.Deciding(kind)
        routes += [route("GET", path, deciding.show), route("POST", path, deciding.make)]
    if isinstance(console.sign_in, TokenSignIn):
        routes += [sign_in_route(console.sign_in), route("POST", "/sign-out", actions.sign_out)]
    guard = Middleware(Guard, sign_in=console.sign_in, names=names, public_url=public_url)
    return Starlette(routes=routes, middleware=[guard], exception_handlers={HTTPException: _no_such_page})


def _no_such_page(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return notice(
        error.status_code, "Nothing was done" if request.method == "POST" else "No such page", error.detail, "/"
    )
