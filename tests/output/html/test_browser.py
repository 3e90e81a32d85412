"""report.html in a real browser, opened from a file."""

import shutil

import pytest

from synthspec.output.html.report import report_page

sync_api = pytest.importorskip("playwright.sync_api")

AWKWARD = '<script>document.title="ran"</script><b id="made">{{ 7*7 }}"&amp;' + "W" * 60


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, tmp_path, make_report):
    path = tmp_path / "report.html"
    path.write_text(report_page(make_report(AWKWARD, columns=2)), "utf-8")
    page = browser.new_page(offline=True)
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert events == [path.as_uri()], "the page fetched something, or logged an error"


def test_users_text_stays_text(page):
    assert page.locator("script, #made").count() == 0
    assert AWKWARD in page.locator("#promises").inner_text()


def test_the_page_fits_and_reads_at_any_width_in_either_scheme(page):
    for width in (340, 700, 1400):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("h1").bounding_box()["y"] < 200
        sizes = page.locator(".chart").evaluate_all("charts => charts.map(chart => chart.offsetWidth)")
        assert len(sizes) == 9
        assert min(sizes) > 250
    assert page.locator("nav a").evaluate_all("links => links.every(link => document.querySelector(link.hash))")
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
