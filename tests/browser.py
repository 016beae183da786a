"""Opens reports in Chromium. `make browser` runs it."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import fsic_fast as ff
from tests.edges.test_report import HOSTILE, shops, with_hostile_text


@pytest.fixture(scope="module")
def browser():
    path = shutil.which(name := os.environ.get("CHROMIUM", "chromium"))
    assert path, f"{name} was not found; install it, or name another in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """The test fails if a page asks for another file, opens a dialog or logs anything."""
    events, path = [], tmp_path / "page.html"

    def opened(html, width=1280):
        path.write_text(html, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on("request", lambda own: own.url == path.as_uri() or events.append(own.url))
        page.on("dialog", lambda own: (events.append(own.message), own.dismiss()))
        for kind in ("console", "pageerror"):
            page.on(kind, lambda own: events.append(str(own)))
        page.goto(path.as_uri())
        return page

    yield opened
    assert not events


def shown(page):
    return page.locator("#list article:visible h3").all_inner_texts()


def test_sorting(visit):
    table = shops().assign(cost=lambda own: own.price + own.rating / 3)
    page = visit(ff.report(table, target="sales").html)
    assert "sales" in shown(page)[0]
    pairs = ff.pairwise(table).to_frame().query("qvalue <= 0.05")
    for key, column, sign in (("effect", "effect_size", -1), ("evidence", "log_pvalue", 1)):
        page.select_option("#sort", key)
        wanted = pairs.iloc[(sign * pairs[column]).argsort()]
        assert [set(own.split(" and ")) for own in shown(page)] == [
            {pair.x, pair.y} for pair in wanted.itertuples()
        ]
    page.select_option("#sort", "name")
    assert shown(page) == sorted(shown(page), key=lambda own: own.replace(" and ", " "))


def test_searching(visit):
    page = visit(ff.report(shops(), target="sales").html)
    everything = shown(page)
    page.fill("#search", "PRICE sal")
    assert shown(page) == ["price and sales"]
    page.fill("#search", "no such column")
    assert (shown(page), page.inner_text("#count")) == ([], "No finding on this page matches.")
    page.fill("#search", "")
    assert shown(page) == everything
    page.check("#missed")
    assert shown(page) == ["heat and sales"]


def test_a_cell_of_the_map_leads_to_its_finding_whatever_the_names(visit):
    page = visit(ff.report(with_hostile_text(shops())).html)
    cell = page.locator("#cells rect.falling").first
    cell.hover()
    assert f"price{HOSTILE}" in page.text_content("#pointed")
    cell.click()
    (title,) = shown(page)
    assert f"price{HOSTILE}" in title
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_fits_the_screen(visit, width):
    page = visit(ff.report(with_hostile_text(shops()), target=f"sales{HOSTILE}").html, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_it_works_in_a_notebooks_frame(visit):
    frame = visit(ff.report(shops())._repr_html_()).frame_locator("iframe")
    frame.locator("nav >> text=Findings").click()
    frame.locator("#search").fill("heat")
    assert len(shown(frame)) == 1
