"""`pond ui` in a real browser. test_browser.py runs these, in a network namespace."""

import os
import re
import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from pond_core import Archive
from pond_web import render_html
from support.browser import chromium
from support.environment import BIN
from support.serving import eventually
from support.story import HOSTILE_ID, fill

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The archive has a token, so the browser gets in only by what `pond ui` hands it."""
    folder = tmp_path_factory.mktemp("story")
    with Archive.open(folder / "store") as archive:
        fill(archive, folder / "claude")
        archive.tokens.create()
        for name, session in (("plain", "plain"), ("hostile", HOSTILE_ID)):
            (folder / f"{name}.html").write_text(render_html(archive.export(session, everything=True)))
    return folder


@pytest.fixture(scope="module")
def window(folder):
    opened, opener = folder / "opened", folder / "browser"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}\n')
    opener.chmod(0o700)
    command = [BIN / "pond", "ui", "--storage-path", folder / "store"]
    with subprocess.Popen(command, env=os.environ | {"BROWSER": str(opener)}) as server, chromium() as browser:
        try:
            context = browser.new_context(base_url="http://127.0.0.1:9798")
            context.grant_permissions(["clipboard-read", "clipboard-write"])
            page = context.new_page()
            page.goto(eventually(lambda: opened.exists() and opened.read_text()), wait_until="commit")
            expect(page.get_by_role("heading", name="Sessions", exact=True)).to_be_visible()
            yield context
        finally:
            server.terminate()


@pytest.fixture
def page(window):
    """Any console message, script error, dialog or request to another place fails the test."""
    page, faults = window.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, faults.append)
    own = ("http://127.0.0.1:9798/", "data:", "file:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def test_search_open_a_hit_unfold_a_call_and_follow_a_subagent(page):
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("deadlock\n")
    page.locator("mark", has_text="deadlock").click()
    expect(page.locator(":target strong")).to_have_text("walrus")
    expect(page.locator(".prose pre .k")).to_have_text("return")

    expect(page.locator("ins")).to_be_hidden()
    page.locator("summary", has_text="lock.py").focus()
    page.keyboard.press("Enter")
    expect(page.locator("ins")).to_be_visible()
    expect(page.locator("del")).to_have_text("old()")
    expect(page.locator(".result img")).to_have_js_property("naturalWidth", 1)

    page.locator("details:has-text('Task') + .subagent").click()
    expect(page.get_by_text("There are two.")).to_be_visible()
    page.get_by_role("link", name="Walrus deadlock").click()
    page.get_by_text("Resume", exact=True).click()
    page.get_by_role("button", name="Copy").first.click()
    assert page.evaluate("navigator.clipboard.readText()") == "pond resume plain --to claude-code"


def test_a_hit_is_in_view_wherever_it_lies(page):
    page.goto("/search?q=narwhal&within=tools")
    page.locator("mark").click()
    expect(page.get_by_text("1 narwhal failed")).to_be_in_viewport()
    page.goto("/search?q=line+170.&mode=exact")
    page.locator("mark").click()
    expect(page.locator(".conversation").get_by_text("line 170.")).to_be_in_viewport()
    page.keyboard.press("[")
    expect(page.locator(".conversation").get_by_text("line 0.")).to_be_in_viewport()


def test_the_switch_works_by_keyboard(page):
    page.goto("/session?id=rewound")
    expect(page.get_by_text("wrong answer")).to_have_count(0)
    page.get_by_role("switch").press(" ")
    expect(page.locator(".abandoned", has_text="wrong answer")).to_be_visible()
    expect(page.get_by_role("switch")).to_be_checked()


def test_the_charts_can_be_read(page):
    page.goto("/overview")
    page.get_by_role("link", name="app", exact=True).click()
    tokens = page.locator(".panel", has_text="Tokens by day")
    heights = [tokens.locator(f"rect.series-{series}").bounding_box()["height"] for series in (1, 2)]
    assert heights[0] / heights[1] == pytest.approx(1000 / 207, rel=0.02)
    tokens.get_by_text("As a table").click()
    expect(tokens.get_by_role("row").last).to_have_text(re.compile(r"2 Mar 2026\s*1,000\s*207"))
    expect(page.get_by_role("row", name="own-model")).to_contain_text("unpriced")
    expect(page.locator(".panel", has_text="failure rate").get_by_role("row").first).to_contain_text("Bash 100%")
    expect(page.locator(".host")).to_contain_text("healthy")


def test_hostile_text_is_inert_and_every_page_fits_a_phone(page, folder):
    page.set_viewport_size({"width": 360, "height": 740})
    hostile = f"/session?{urlencode({'id': HOSTILE_ID, 'everything': 1})}"
    for address in ("/", "/search?q=walrus&within=all", "/overview", (folder / "hostile.html").as_uri(), hostile):
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert "<script>" in page.inner_text("main")
        assert page.title() != "owned"
        assert page.locator("main :is(script, iframe, img, [href^='javascript' i], [href^='file'])").count() == 0
        assert not re.search("[\x07\x1b\x9b\u202e]", page.content())
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
    page.locator(".permalink").first.press("Enter")
    expect(page.locator(":target")).to_contain_text("walrus")


def test_an_export_is_styled_like_the_pages_in_light_and_dark(page, folder):
    colours = set()
    for address in ("/session?id=plain", (folder / "plain.html").as_uri()):
        page.goto(address)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add((scheme, page.evaluate("getComputedStyle(document.body).backgroundColor")))
    assert len(colours) == len({colour for _, colour in colours}) == 2
    page.locator("details + .subagent").click()
    expect(page.locator(":target")).to_contain_text("There are two.")


def test_the_policy_stops_a_script_that_got_into_a_page(window, folder):
    page = window.new_page()
    for address in ("/", (folder / "plain.html").as_uri()):
        page.goto(address)
        with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
            page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
        assert page.evaluate("window.ran") is None
