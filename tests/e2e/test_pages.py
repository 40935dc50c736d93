"""What every page of the dashboard owes everyone, in Chromium."""

import functools
import http.server
import os
import re
import subprocess
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
from conftest import PAGES, REPO, visit
from histories import clear, finding, vague
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
VIEWER = '[[server.access]]\nname = "viewer"\ntoken_env = "VIEWER"\nworkspaces = ["own"]'


def test_an_empty_workspace_gives_a_command_that_fills_it(portent, page):
    portent.flags = ["--data-dir", "elsewhere"]
    url = portent.serve()
    for name in reversed(PAGES):
        visit(page, url, name)
        expect(page.locator(".empty code")).to_contain_text(f"{url}/api/events")
    issue = '[{"number": 7, "title": "It is broken", "state": "open", "body": ""}]'
    (portent.directory / "issues.json").write_text(issue)
    command = page.locator(".empty code").inner_text().replace("OWNER/NAME", REPO)
    subprocess.run(command, shell=True, cwd=portent.directory, env={"PATH": os.environ["PATH"]}, check=True)
    expect(page.locator("article h2")).to_have_text(["It is broken"])
    visit(page, url, "issues?status=solved")
    expect(page.locator(".empty")).to_have_text("Nothing matchesClear the filters")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_fits_the_screen_and_passes_axe_and_needs_no_other_host(large, page, scheme, width):
    requested = []
    page.on("request", lambda it: requested.append(it.url))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for name in [*PAGES, "attention", f"issue?of={REPO}&issue=1", f"issue?of={REPO}&issue=0"]:
        visit(page, large.url, name)
        expect(page.locator(".empty")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        page.evaluate(Path(os.environ["AXE"]).read_text())
        found = page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })")["violations"]
        assert [(it["id"], it["nodes"][0]["html"]) for it in found] == [], name
    assert all(it.startswith(large.url) for it in requested)
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == (scheme == "dark")


def test_right_to_left_text_reads_in_order_and_turns_nothing_around(portent, page):
    title = "API שלום עולם"
    portent.send(vague("1", title=title), vague("2", title="\u202e" + "x" * 200 + "🐛"))
    portent.send(finding("f", issueId="1", severity="high", title="שלום cart עולם"))
    page.set_viewport_size({"width": 360, "height": 800})
    visit(page, portent.serve(), "queue")
    expect(page.locator("h2 bdi[dir=rtl]")).to_have_text(title)
    expect(page.locator(".concerns bdi[dir=rtl]")).to_have_text("שלום cart עולם")
    assert "\u202e" not in page.locator("main").text_content()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_pickers_follow_the_data_and_the_history_and_an_address_names_its_workspace(portent, page):
    portent.send(vague("1", workspace="one"), vague("2", workspace="one", repo="acme/web"))
    visit(page, portent.serve(), "queue")
    expect(page.locator("article")).to_have_count(2)
    assert "workspace=one" in page.locator("article a").first.get_attribute("href")
    portent.send(*(clear(it, workspace="two", repo=f"b/{it}") for it in "ab"))
    workspace, repos = page.get_by_label("Workspace"), page.get_by_label("Repository").locator("option")
    workspace.focus()
    workspace.select_option("two")
    expect(repos).to_have_text(["All repositories", "b/a", "b/b"])
    page.go_back()
    expect(workspace).to_have_value("one")
    expect(repos).to_have_text(["All repositories", REPO, "acme/web"])


def test_a_lost_connection_is_shown_and_mended_and_so_is_a_failed_first_request(portent, page):
    portent.send(vague("1"))
    url = portent.serve()
    page.route("**/api/me", lambda route: route.abort(), times=1)
    page.goto(url)
    expect(page.get_by_role("button", name="Dispatch")).to_be_visible()
    portent.stop()
    expect(page.locator("#notice")).to_contain_text("connection is lost")
    expect(page.locator("article")).to_have_count(1)
    portent.send(vague("2"))
    portent.serve(listen=url.removeprefix("http://"))
    expect(page.locator("article")).to_have_count(2)
    expect(page.locator("#live")).to_have_text("Live")


def test_text_from_issues_stays_text(portent, page):
    common = {"repo": f"x/{MARKUP}", "issueId": MARKUP}
    portent.send(
        {"type": "work_item", **common, "title": MARKUP, "body": MARKUP, "url": "javascript:alert(1)"},
        {"type": "outcome", **common, "persona": MARKUP, "result": "failure", "costUsd": 1, "files": [f"{MARKUP}/a"]},
        {"type": "finding", **common, "severity": "high", "title": MARKUP},
        {"type": "intelligence_item", **common, "kind": "coupling", "title": MARKUP},
    )
    url = portent.serve()
    for name in [*PAGES[:-1], "attention", f"issue?of={quote(common['repo'])}&issue={quote(MARKUP)}"]:
        visit(page, url, name)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main b, [href^=javascript]")).to_have_count(0)


def test_a_reader_signs_in_sees_its_own_workspace_gets_no_buttons_and_signs_out(portent, page):
    portent.send(vague("1", workspace="own"), finding("f", workspace="own"), vague("2"))
    portent.configure(VIEWER)
    url = portent.serve(VIEWER="s3cret")
    refused = page.request.get(url, headers={"Authorization": "Bearer wrong"})
    assert refused.status == 401 and "Try again" in refused.text()

    visit(page, url.replace("//", "//any:s3cret@"), "findings")
    visit(page, url, "findings")
    expect(page.locator(".acts, article input")).to_have_count(0)
    page.goto(f"{url}/#/queue?workspace=default")
    expect(page.locator("main")).to_contain_text("not allowed to see the workspace")
    page.get_by_role("link", name="Go to your queue").click()
    expect(page.locator("article h2")).to_have_text(["It is broken (1)"])
    expect(page.locator("main button")).to_have_count(0)

    expect(page.locator("#account")).to_contain_text("viewer")
    with page.expect_response(re.compile(r":\d+/$")) as again:
        page.get_by_role("button", name="Sign out").click()
    assert again.value.status == 401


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
