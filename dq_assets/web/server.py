"""Serve the console."""

from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import uvicorn

from dq_assets.app.current_project import ReadableProject
from dq_assets.app.queries.report import report_page
from dq_assets.core.errors import DqError
from dq_assets.project.project import Project
from dq_assets.web.application import application
from dq_assets.web.background import Background
from dq_assets.web.rendering import templates
from dq_assets.web.sign_in import NoSignIn, SignIn
from dq_assets.web.visits import Console


def server(project: Project, sign_in: SignIn, host: str, now: datetime | None) -> uvicorn.Server:
    """With no sign-in it does not answer at `console_url`, which others may be able to reach."""
    names, public_url = {"localhost", host.lower()}, ""
    if not isinstance(sign_in, NoSignIn) and (public_url := project.settings.console):
        names.add(urlsplit(public_url).hostname or host)
    console = Console(ReadableProject(project), sign_in, Background(project.folder), now)
    _warm_up(console)
    config = uvicorn.Config(
        application(console, names, public_url),
        log_level="warning",
        access_log=False,
        proxy_headers=False,  # Or a header could stand in for the proxy's address.
        server_header=False,
        ws="none",
    )
    return uvicorn.Server(config)


def _warm_up(console: Console) -> None:
    """So that the first visitor does not wait for the project, the templates and a month of results to be read."""
    project, fault = console.projects.current()
    for template in templates().list_templates(["html"]):
        templates().get_template(template)
    if not fault:
        with suppress(DqError, OSError):  # The pages will say so.
            report_page(project, console.pretended or datetime.now(UTC), None, quoting=False)
