"""The search page, in headless Chromium."""

import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from asc_client import Client
from asc_core import build
from support.daemons import PATIENCE
from support.gateways import filings, started

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=1000 * PATIENCE)

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script>'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("needs chromium, from Debian's package")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """It fails the test if a script throws, or if the page breaks its own CSP."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "console", lambda line: faults.extend(re.findall("Security Policy|Trusted", line.text))
        )
        yield page
    assert faults == []


def search(page, typed):
    page.fill("#query", typed)
    page.keyboard.press("Enter")


def shown_ids(page):
    return [text.removeprefix("id: ") for text in page.get_by_text("id: ").all_inner_texts()]


def test_searching_choosing_a_facet_and_paging(page, local):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    headers = page.goto(local.url).headers
    assert headers["content-security-policy"].startswith("default-src 'none'")
    expect(page.locator("#size")).to_have_text("120 documents")
    search(page, "tax -swap")
    query = {"syntax": "tax -swap"}
    count = local.ok("search", query=query, count=True)["count"]
    summary = re.compile(rf"{count} matches[\d.]+ msSkipped [\d.]+% of 120 documentsExact")
    expect(page.locator("#summary")).to_have_text(summary)
    assert shown_ids(page) == local.ids(query)
    assert {text.lower() for text in page.locator("mark").all_inner_texts()} == {"tax"}
    page.click("#next")
    expect(page.locator("#page")).to_contain_text("Page 2 of")
    assert shown_ids(page) == local.ids(query, offset=10)
    page.locator("#facets").get_by_title("2021").click()
    expect(page.locator("#chosen")).to_have_text("year: 2021")
    assert shown_ids(page) == local.ids(query, filter={"year": 2021})
    page.click("#chosen button")
    expect(page.locator("#summary")).to_have_text(summary)
    page.set_viewport_size({"width": 320, "height": 640})
    page.reload()
    expect(page.locator("#summary")).to_have_text(summary)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert all(url.startswith(local.url) for url in requested)


def test_later_pages_stay_on_the_first_ones_generation(page, copy):
    with started(copy) as caller, Client.open(copy) as client:
        page.goto(f"{caller.url}/#q=tax")
        expect(page.locator("#page")).to_contain_text("Page 1 of")
        second = caller.ids("tax", offset=10)
        client.delete(caller.ids("tax", k=3))
        assert caller.ids("tax", offset=10) != second
        page.click("#next")
        expect(page.locator("#page")).to_contain_text("Page 2 of")
        assert shown_ids(page) == second


def test_text_stays_text_and_offsets_count_code_points(page, tmp_path):
    metadata = {"<b>": "<i>x</i>", "id": 2**53 + 1}
    text = f"\U0001f600\U0001d4b3 zebra {MARKUP}"
    document = {"id": MARKUP, "title": f"\U0001f600 {MARKUP} zebra", "text": text}
    build([document | {"metadata": metadata}, *filings(3)], tmp_path)
    with started(tmp_path) as caller:
        page.goto(f"{caller.url}/#q=zebra")
        expect(page.locator("#hits p")).to_have_text(text)
        assert page.locator("mark").all_inner_texts() == ["zebra", "zebra"]
        for value in metadata.values():
            page.locator("#facets").get_by_title(str(value)).click()
            expect(page.locator("#chosen")).to_contain_text(str(value))
        expect(page.locator("#hits h2")).to_have_text(document["title"])
        assert page.locator("main :is(img, script, b, i)").count() == 0
        assert page.title() == "zebra - ASC"


def test_it_asks_for_a_token(page, folder, tokens):
    with started(folder, token_file=tokens["token_file"]) as caller:
        page.goto(f"{caller.url}/#q=tax")
        expect(page.locator("#error")).to_contain_text("token is needed")
        page.fill("#token", "reader")
        page.keyboard.press("Enter")
        expect(page.locator("#hits li")).to_have_count(10)
        assert "reader" not in page.url and page.locator("#sign-in").is_hidden()


def test_vectors_without_stored_fields(page, tmp_path):
    build([{"id": "only", "vector": {"rate": 2}}], tmp_path, store_fields=False)
    with started(tmp_path) as caller:
        page.goto(caller.url)
        search(page, "rate")
        expect(page.locator("#error")).to_be_visible()
        search(page, '{"rate": 1.5}')
        expect(page.locator("#hits li")).to_have_text("onlyscore 3")


def test_a_page_of_another_origin_can_neither_read_nor_write(page, copy, tmp_path):
    script = """url => Promise.all([
        ["delete", {mode: "no-cors"}], ["delete", {headers: {"Content-Type": "application/json"}}],
        ["get", {}],
    ].map(([route, options]) => fetch(`${url}/v1/${route}`, {
        method: "POST", body: '{"ids": ["d001"]}', ...options,
    }).then(response => response.text(), () => "")))"""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        started(copy, writable=True) as caller,
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as site,
    ):
        Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        assert page.evaluate(script, caller.url) == [""] * 3
        site.shutdown()
        assert caller.ok("get", ids=["d001"])["documents"][0]
