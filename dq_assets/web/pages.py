"""The pages that show the record."""

from datetime import timedelta

from starlette.responses import Response

from dq_assets.app.queries.incident_detail import incident_detail
from dq_assets.app.queries.overview import today
from dq_assets.app.queries.report import report_page
from dq_assets.app.queries.table_detail import table_detail
from dq_assets.web.visits import Visit


def overview(visit: Visit) -> Response:
    return visit.page("overview.html", today=today(visit.project, visit.now))


def incident(visit: Visit) -> Response:
    return visit.page("incident.html", detail=incident_detail(visit.project, visit.fields["id"], visit.now))


def table(visit: Visit) -> Response:
    visit.require_tables()
    return visit.page("table.html", detail=table_detail(visit.project, visit.fields["table"], visit.now))


def report(visit: Visit) -> Response:
    page = report_page(visit.project, visit.now, visit.fields.get("day"), quoting=visit.visitor.operator)
    day = page.contents["report"].day.business_day
    before, after = day - timedelta(1), day + timedelta(1)
    return visit.page("report.html", **page.contents, page=page, before=before, after=after)
