import re
import shutil

import pytest

from dq_assets.core.results import Numbers, Outcome
from dq_assets.oncall.report.charts import Reading, in_words
from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import Kiosk, at

HOSTILE = "<!channel> <script>alert(1)</script>"
LINES_OF_EACH_WORD_IN_THE_TABLE = """
[...new Set([...document.querySelectorAll("td:first-child")].flatMap(cell => [...cell.childNodes])
  .filter(node => node.nodeType == Node.TEXT_NODE && node.data.trim())
  .map(word => { const range = new Range(); range.selectNodeContents(word); return range.getClientRects().length }))]
"""


def page(story, now):
    file = story.folder / "report.html"
    assert not story.dq("report", "--html", file, "--now", now).err
    return file.read_text()


def test_a_held_night_says_what_is_served_and_who_is_on_it(kiosk):
    kiosk.night(4, till="side")

    output = kiosk.dq("report", "--now", at(4, "07:10"))

    assert output.code == 1
    assert mentions(output.out, "2025-06-03", "NOT ready", "07:00", "missed")
    assert mentions(output.out, "INC-1", "silver.sales", "known_till", "sales-oncall", "08:00", "open")
    html = page(kiosk, at(4, "07:10"))
    assert mentions(html, "3 June", "not ready")
    assert "through Monday 2 June" in html


def test_a_second_run_does_not_shrink_the_days_counts(kiosk):
    kiosk.night(4, amount=-1)
    counts = kiosk.dq("report", "--json", "--now", at(4, "04:05")).json["checks"]
    kiosk.run(at(4, "05:00"))

    assert kiosk.dq("report", "--json", "--now", at(4, "05:05")).json["checks"] == counts
    assert (counts["warn"], counts["block"]) == (1, 0)


def test_figures_that_were_ready_and_are_then_held_are_in_doubt(kiosk):
    kiosk.night(4)
    assert "are ready" in page(kiosk, at(4, "09:00"))

    kiosk.append("models/gold/daily.yaml", "checks: [{name: large, rule: amount > 99}]")
    kiosk.run(at(4, "10:00"))

    assert "are in doubt" in page(kiosk, at(4, "10:05"))


def test_a_held_delivery_beside_ready_figures_leaves_them_unaffected(kiosk):
    kiosk.night(4)
    kiosk.night(4, "09:00", till="side")

    assert mentions(page(kiosk, at(4, "09:05")), "verdict warn", "silver.sales", "unaffected", "On hold")
    assert mentions(kiosk.dq("report", "--now", at(4, "09:05")).out, "ready 04:00", "silver.sales", "unaffected")


def test_figures_are_not_called_unaffected_when_what_they_were_built_from_fails(kiosk):
    kiosk.night(4)
    kiosk.edit("sources/sales.yaml", "[front, back]", "[back]")
    kiosk.run(at(4, "09:00"))

    html = page(kiosk, at(4, "09:05"))

    assert "are in doubt" in html and "unaffected" not in html


def test_the_grid_tells_a_blocked_day_from_an_idle_one(kiosk):
    kiosk.night(4)
    assert "3 Jun: passed" in page(kiosk, at(4, "05:00"))
    kiosk.night(4, "09:00", till="side")

    html = page(kiosk, at(5, "01:00"))

    assert mentions(
        html, "2 Jun: passed", "3 Jun: held up by silver.sales", "4 Jun: no run", "3 Jun: known_till failed"
    )
    assert "Jun: nothing new to check" not in html


@pytest.mark.parametrize(
    ("numbers", "words"),
    [(Numbers(3, 3, 2.6, 3.4), "3 rows, usually 3"), (Numbers(1, 3, 2, 4), "1 row, usually 2 to 4")],
)
def test_a_narrow_band_is_one_number(numbers, words):
    assert in_words(Reading(numbers, Outcome.PASS)) == words


def test_there_is_a_page_before_the_first_run(tmp_path, receiver):
    assert mentions(page(Kiosk(tmp_path, receiver), at(3, "01:00")), "Nothing", "published")


def test_a_value_stays_text_and_the_page_needs_nothing_else(kiosk):
    kiosk.night(4, till=HOSTILE)

    html = page(kiosk, at(4, "05:00"))

    assert "&lt;!channel&gt; &lt;script&gt;" in html
    assert not re.search(r"<script|<link|src=|href=|url\(|https?:", html)


def test_volume_is_drawn_against_its_band_from_the_first_load_on(shop):
    shop.night(1, shop.lines(1)[:20])

    html = page(shop, "2025-06-04T05:00")

    assert "<title>21 May: 60 rows</title>" in html
    assert '<g class="bad"><title>3 Jun: 20 rows' in html


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_fits_a_phone(kiosk):
    from playwright.sync_api import sync_playwright

    owner = "regional-point-of-sale-systems-and-integrations-on-call-rotation"
    kiosk.model(
        "gold.takings_by_till_and_weekday_with_refunds", "from gold.daily", "owner: data-lead\ngrain: {key: day}"
    )
    for path in ("dq.yaml", "sources/sales.yaml", "models/gold/daily.yaml"):
        kiosk.edit(path, "sales-oncall", owner)
    kiosk.night(4, till=HOSTILE + "x" * 70)
    html = page(kiosk, at(4, "07:10"))

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_viewport_size({"width": 340, "height": 700})
        tab.set_content(html)

        assert tab.evaluate("document.documentElement.scrollWidth") == 340
        assert HOSTILE in tab.inner_text("main")
        assert tab.evaluate(LINES_OF_EACH_WORD_IN_THE_TABLE) == [1]
        tab.set_viewport_size({"width": 700, "height": 700})
        assert tab.locator(".items li > div").first.bounding_box()["width"] > 300
