"""One request, from a visitor who has passed the guard to the page or the refusal that they get."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from dq_assets.app.commands.sessions import has_ended
from dq_assets.app.current_project import ReadableProject
from dq_assets.app.queries.overview import Activity, activity
from dq_assets.core import personal
from dq_assets.core.errors import DqError, UsageError
from dq_assets.core.quoting import HIDDEN
from dq_assets.core.variables import hide
from dq_assets.project.project import Project
from dq_assets.web.background import Background
from dq_assets.web.forms import fields_of, own_page, sign_in_form
from dq_assets.web.rendering import notice, rendered
from dq_assets.web.sign_in import SignIn, TokenSignIn, Visitor

PATIENCE = 3
"""Seconds for the state to answer. A server that has vanished would keep a connection waiting far longer."""


@dataclass(frozen=True)
class Console:
    projects: ReadableProject
    sign_in: SignIn
    background: Background
    pretended: datetime | None
    """The time that `--now` gave."""


@dataclass(frozen=True)
class Visit:
    console: Console
    visitor: Visitor
    path: str
    fields: dict[str, str]
    project: Project
    fault: str
    """Why the project cannot be read. It then has no tables."""
    activity: Activity
    busy: bool
    """The console's own run had not ended when the record was read."""
    now: datetime

    @property
    def signed_in_by_token(self) -> bool:
        return isinstance(self.console.sign_in, TokenSignIn)

    def require_tables(self) -> None:
        if self.fault:
            raise DqError(f"the project cannot be read: {self.fault}")

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        return rendered(template, status, visit=self, **values)

    def refusal(self, title: str, text: str, details: Sequence[str] = (), status: int = 409) -> Response:
        back = own_page(self.fields.get("back"))
        return self.page("refusal.html", status, title=title, text=hide(text), details=details, back=back)


def endpoint(console: Console, handle: Callable[[Visit], Response]) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        visitor, fields = request.state.visitor, await fields_of(request) | request.path_params
        if isinstance(console.sign_in, TokenSignIn):  # A password manager may fill one in as a reason.
            fields = {name: console.sign_in.without_tokens(value) for name, value in fields.items()}
        back, posted = own_page(fields.get("back")), request.method == "POST"
        busy = console.background.busy
        try:
            project, fault = await run_in_threadpool(console.projects.current)
            doing = await asyncio.wait_for(asyncio.to_thread(activity, project), PATIENCE)
            if isinstance(console.sign_in, TokenSignIn) and await asyncio.to_thread(
                has_ended, project, visitor.session
            ):
                return sign_in_form(request, console.sign_in)
        except (DqError, OSError) as error:
            cause = str(error) or f"the state has not answered in {PATIENCE} seconds"
            return _unavailable(visitor, cause, "Nothing was done." if posted else "")
        now = console.pretended or datetime.now(UTC)
        visit = Visit(console, visitor, request.scope["path"], fields, project, fault, doing, busy, now)
        try:
            return await run_in_threadpool(handle, visit)
        except UsageError as refusal:
            title, status = ("Nothing was done", 409) if posted else ("Not found", 404)
            return visit.refusal(title, str(refusal), status=status)
        except (DqError, OSError) as error:
            return _unavailable(visitor, str(error), "Look again before you repeat what you asked." if posted else "")
        except Exception:
            logging.getLogger(__name__).error("%s", personal.masked(hide(traceback.format_exc()), HIDDEN))
            return notice(500, "The console has failed", "Its log says where. The `dq` command still works.", back)

    return answer


def _unavailable(visitor: Visitor, cause: str, outcome: str) -> Response:
    why = f"{hide(cause[:1].upper() + cause[1:]).rstrip('.')}." if visitor.operator else ""
    text = f"{outcome} Whether the figures can be used is not known. {why}"
    return notice(503, "The record cannot be read", text.strip(), "/")
