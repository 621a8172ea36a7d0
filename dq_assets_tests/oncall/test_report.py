import re
import shutil

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import Kiosk, at

HOSTILE = "<!channel> <script>alert(1)</script>"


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

    assert "<title>25 May: 60 rows</title>" in html
    assert '<g class="bad"><title>3 Jun: 20 rows' in html


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_fits_a_phone(kiosk):
    from playwright.sync_api import sync_playwright

    kiosk.night(4, till=HOSTILE + "x" * 70)
    html = page(kiosk, at(4, "07:10"))

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_viewport_size({"width": 340, "height": 700})
        tab.set_content(html)

        assert tab.evaluate("document.documentElement.scrollWidth") == 340
        assert HOSTILE in tab.inner_text("main")
