"""Sales, with a headline and a detail table that must agree."""

from datetime import date, timedelta

SALES = "columns: {id: text, day: date, net: integer}\nkey: [id]\nevent_time: day"
AGREE = "select (select sum(net) from gold.headline), (select sum(net) from gold.detail)"


def lay_out(story, settings="", detail_checks="[{name: small, rule: net < 100}]", headline_checks="[]"):
    story.settings(f"publish_together: [[gold.headline, gold.detail]]\n{settings}")
    story.source("sales", SALES)
    story.model(
        "gold.headline",
        "select day, sum(net) as net from silver.sales group by day",
        f"grain: {{key: [day], aggregates: silver.sales}}\nday: day\nchecks: {headline_checks}",
    )
    story.model(
        "gold.detail",
        "select id, day, net from silver.sales",
        f"grain: {{key: [id]}}\nday: day\nchecks: {detail_checks}",
    )
    return story


def night(story, n, net=None):
    """Delivers one sale of day n of June, if it has an amount, and runs on the next morning."""
    day = date(2025, 6, n)
    if net is not None:
        story.deliver(f"sales/{n}.csv", f"id,day,net / s{n},{day},{net}", f"{day + timedelta(1)}T02:00")
    return story.run(f"{day + timedelta(1)}T04:00")
