"""What the on-call does. A decision is shown by a GET, which changes nothing, and made by a POST."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from pydantic import ValidationError
from starlette.responses import RedirectResponse, Response

from dq_assets.app.commands import incidents
from dq_assets.app.commands.decisions import Recovery
from dq_assets.app.commands.proposals import Proposal
from dq_assets.app.commands.run import run_project
from dq_assets.app.commands.sessions import end_session
from dq_assets.app.commands.trial import try_out
from dq_assets.core.errors import UsageError
from dq_assets.web.forms import own_page
from dq_assets.web.sign_in import SESSION_SECONDS, TokenSignIn
from dq_assets.web.visits import Visit

LONGEST_REASON = 500


def acknowledge(visit: Visit) -> Response:
    fields, who = visit.fields, visit.visitor.name
    view = incidents.acknowledge(visit.project, fields["id"], who, visit.console.pretended, fields.get("seen", ""))
    return RedirectResponse(f"/incidents/{view.incident.id}", 303)


def run(visit: Visit) -> Response:
    """A second tap starts no second run: the page that it returns to shows the first."""
    visit.require_tables()
    if not visit.activity.running:
        visit.console.background.start("The run", partial(run_project, now=visit.console.pretended))
    return _back(visit)


def sign_out(visit: Visit) -> Response:
    sign_in = visit.console.sign_in
    assert isinstance(sign_in, TokenSignIn)
    end_session(visit.project, visit.visitor.session, datetime.now(UTC) + timedelta(seconds=SESSION_SECONDS))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(sign_in.cookie)
    return response


@dataclass(frozen=True)
class Deciding:
    kind: type[Proposal]

    def show(self, visit: Visit) -> Response:
        proposal, console = self._proposal(visit), visit.console
        try:
            preview = proposal.preview(visit.project, visit.visitor.name, console.pretended)
        except UsageError as refusal:
            return visit.refusal("That cannot be done", str(refusal))
        if not preview.plan.decisions:
            return _nothing_to_do(visit, preview.plan)
        trial = None
        if proposal.changes_tables:
            work = partial(try_out, decisions=preview.plan.decisions, now=console.pretended)
            trial = console.background.trial((visit.project, preview.digest), work)
        return visit.page(
            "decide.html",
            proposal=proposal,
            preview=preview,
            trial=trial,
            tried=trial is None or trial.outcome.done(),
            back=own_page(visit.fields.get("back"), f"/tables/{preview.plan.decisions[0].table}"),
            longest_reason=LONGEST_REASON,
        )

    def make(self, visit: Visit) -> Response:
        proposal, reason, seen = self._proposal(visit), visit.fields.get("reason", ""), visit.fields.get("seen", "")
        who, now = visit.visitor.name, visit.console.pretended
        if not 0 < len(reason) <= LONGEST_REASON:
            raise UsageError(f"give a reason, of at most {LONGEST_REASON} characters.")
        if not proposal.builds:
            done = proposal.carry_out(visit.project, reason, who, now, seen)
            return _back(visit) if done.decisions else _nothing_to_do(visit, done)
        title = f"The {proposal.preview(visit.project, who, now, seen).plan.summary}"
        background = visit.console.background
        if not background.start(title, partial(proposal.carry_out, reason=reason, who=who, now=now, seen=seen)):
            raise UsageError(f"{background.job and background.job.title} is under way. Look again when it has ended.")
        return _back(visit)

    def _proposal(self, visit: Visit) -> Proposal:
        visit.require_tables()
        try:
            return self.kind.model_validate(visit.fields)
        except ValidationError as invalid:
            raise UsageError(f"`{invalid.errors()[0]['loc'][0]}` is missing or wrong.") from None


def _nothing_to_do(visit: Visit, plan: Recovery) -> Response:
    """After a double tap, this is the only answer that its maker sees."""
    return visit.refusal("Nothing more to do", f"{plan.summary}.", plan.details)


def _back(visit: Visit) -> Response:
    return RedirectResponse(own_page(visit.fields.get("back")), 303)
