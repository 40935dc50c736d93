"""The dashboard, in Chromium."""

import functools
import http.server
import os
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
from conftest import REPO
from playwright.sync_api import expect, sync_playwright

PAGES = ["attention", "issues", "findings", "agents", "anomalies", "knowledge", "calibration"]
ISSUE_PAGE = f"issue?of={REPO}&issue=SHOP-22"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"])


@pytest.fixture
def page(browser):
    context = browser.new_context()
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
    yield page
    context.close()
    assert faults == []


def visit(page, url, name):
    page.goto("about:blank")
    page.goto(f"{url}/#/{name}")
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator("#live")).to_have_text("Live")


def vague(issue, **more):
    return {"type": "work_item", "issueId": issue, "title": f"It is broken ({issue})", **more}


def test_with_no_data_every_page_says_what_to_do(portent, page):
    url = portent.serve()
    for name in PAGES:
        visit(page, url, name)
        expect(page.locator(".empty code")).to_contain_text("portent ")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_fits_the_screen_and_passes_axe_and_needs_no_other_host(portent, page, scheme, width):
    portent.load_sample()
    url, requested = portent.serve(), []
    page.on("request", lambda it: requested.append(it.url))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for name in [*PAGES, ISSUE_PAGE]:
        visit(page, url, name)
        expect(page.locator(".empty")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        page.evaluate(Path(os.environ["AXE"]).read_text())
        found = page.evaluate("axe.run({ preload: false })")["violations"]
        assert [(it["id"], it["nodes"][0]["html"]) for it in found] == [], name
    assert all(it.startswith(url) for it in requested)
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == (scheme == "dark")


def test_attention_updates_live_keeps_the_readers_place_and_rules_by_keyboard(portent, page):
    portent.send(vague("1"))
    visit(page, portent.serve(), "attention")
    page.get_by_text("Specification").click()
    portent.send(vague("2"))
    expect(page.locator("article h2")).to_have_text(["It is broken (2)", "It is broken (1)"])
    expect(page.locator("details[open] summary")).to_be_focused()

    for key in ["k", "Tab", "Tab", "Tab"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Dispatch").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("article")).to_be_focused()
    page.get_by_role("button", name="Keep for a person").click()
    expect(page.get_by_text("Nothing needs a person")).to_be_visible()
    rows = {it["issueId"]: (it["action"], it["ruling"]) for it in portent.run("issues")}
    assert rows == {"1": ("needs-human", "keep"), "2": ("dispatch-local", "dispatch")}


def test_an_issue_shows_its_timeline_evidence_and_blast_radius(portent, page):
    portent.load_sample()
    visit(page, portent.serve(), "attention")
    expect(page.locator("article", has_text="Sessions outlive")).to_contain_text("Test gaps")
    page.get_by_role("link", name="Sessions outlive a logout").click()
    expect(page.locator(".timeline").first).to_contain_text("Token is logged")
    expect(page.locator("svg.tree")).to_contain_text("auth/login.rs")
    expect(page.get_by_role("group", name="Past attempts")).to_contain_text("src/auth/session.rs")


def test_knowledge_is_searched_approved_and_dismissed(portent, page):
    titles = ["Totals are in cents", "Tokens expire hourly"]
    portent.send(*({"type": "intelligence_item", "kind": "invariant", "title": it} for it in titles))
    visit(page, portent.serve(), "attention")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("expiring token\n")
    expect(page.locator("article h2")).to_have_text([titles[1]])
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("article .badge")).to_have_text("Approved")

    page.get_by_role("link", name="To approve").click()
    expect(page.locator("article h2")).to_have_text([titles[0]])
    page.get_by_role("button", name="Dismiss").click()
    page.keyboard.type("They are in pence\n")
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()
    assert {it["status"]: it["dismissedReason"] for it in portent.run("knowledge")} == {
        "approved": None,
        "dismissed": "They are in pence",
    }


def test_an_alarm_is_drawn_and_can_be_called_false(portent, page):
    portent.load_sample()
    visit(page, portent.serve(), "anomalies")
    expect(page.locator("article").first.locator("circle.critical")).to_have_count(1)
    page.get_by_role("button", name="False alarm").click()
    expect(page.get_by_role("button", name="False alarm")).to_have_count(0)
    assert portent.run("signals")[-1]["cleared"]


def test_text_from_issues_stays_text(portent, page):
    common = {"repo": f"x/{MARKUP}", "issueId": MARKUP}
    portent.send(
        {"type": "work_item", **common, "title": MARKUP, "body": MARKUP, "url": "javascript:alert(1)"},
        {"type": "outcome", **common, "persona": MARKUP, "result": "failure", "costUsd": 1, "files": [f"{MARKUP}/a"]},
        {"type": "finding", **common, "severity": "high", "title": MARKUP},
        {"type": "intelligence_item", **common, "kind": "coupling", "title": MARKUP},
    )
    url = portent.serve()
    for name in [*PAGES[:-1], f"issue?of={quote(common['repo'])}&issue={quote(MARKUP)}"]:
        visit(page, url, name)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main b, [href^=javascript]")).to_have_count(0)


def test_a_reader_signs_in_sees_its_own_workspace_and_gets_no_buttons(portent, browser):
    portent.send(vague("1", workspace="own"), vague("2"))
    access = 'name = "viewer"\ntoken_env = "VIEWER"\nworkspaces = ["own"]'
    (portent.directory / "portent.toml").write_text(f"[[server.access]]\n{access}")
    url = portent.serve(PORTENT_CONFIG="portent.toml", VIEWER="s3cret")
    with browser.new_context(http_credentials={"username": "any", "password": "s3cret"}) as context:
        page = context.new_page()
        visit(page, url, "attention")
        expect(page.locator("article h2")).to_have_text(["It is broken (1)"])
        expect(page.locator("main button, select")).to_have_count(0)


def test_a_page_of_another_origin_can_neither_read_nor_write(portent, page):
    url = portent.serve()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=portent.directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        attempt = """async (url) => {
            const body = JSON.stringify({ type: "metric", repo: "a/b", stage: "s", metric: "m", value: 1 });
            await fetch(`${url}/api/events`, { method: "POST", mode: "no-cors", body }).catch(() => {});
            return fetch(`${url}/api/issues`).then(() => "read", () => "refused");
        }"""
        assert page.evaluate(attempt, url) == "refused"
        other.shutdown()
    assert portent.run("log") == []
    assert 'operation="post_events",status="403"} 1' in portent.get("/prometheus")
