"""An action lands where it was aimed."""

import os

import pytest
from conftest import REPO, rows, visit
from histories import clear, finding, outcome, series, steady, vague
from playwright.sync_api import expect


def aim(page, label):
    box = page.get_by_role("button", name=label, exact=True).first.bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)


def press(page):
    page.mouse.down()
    page.mouse.up()


def rulings(portent):
    return {it["issueId"]: it["ruling"] for it in portent.run("issues") if it["ruling"]}


def test_the_second_click_of_a_double_click_changes_nothing(portent, page):
    spikes = [it for name in "abcd" for it in series(name, [*steady(30), 900])]
    items = [{"type": "intelligence_item", "kind": "invariant", "title": f"Rule {it}"} for it in "abcd"]
    portent.send(*map(vague, "123456"), *map(finding, "abcd"), *items, *spikes)
    url = portent.serve()
    buttons = [("queue", "Dispatch"), ("queue", "Keep for a person"), ("findings", "Accept")]
    for name, label in [*buttons, ("knowledge", "Approve"), ("anomalies", "False alarm")]:
        visit(page, url, name)
        for gap in [60, 300]:
            before = len(portent.run("log"))
            expect(page.locator("main [aria-disabled]")).to_have_count(0)
            aim(page, label)
            press(page)
            page.wait_for_timeout(gap)
            press(page)
            expect(page.locator("#toast")).not_to_be_empty()
            expect(page.locator(".done")).to_have_count(0)
            assert len(portent.run("log")) == before + 1, (label, gap)


def test_a_list_keeps_still_under_the_pointer_and_a_ruling_is_undone(portent, page):
    portent.send(vague("1"))
    visit(page, portent.serve(), "queue")
    aim(page, "Dispatch")
    portent.send(vague("2"))
    expect(page.locator("#live")).to_have_text("Paused")
    press(page)
    expect(page.locator("article h2")).to_have_text(["It is broken (2)"])
    assert rulings(portent) == {"1": "dispatch"}
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("article")).to_have_count(2)
    assert rulings(portent) == {}


def test_a_ruling_on_text_that_has_changed_is_refused_and_the_new_text_is_shown(portent, page):
    portent.send(vague("1"))
    visit(page, portent.serve(), "queue")
    page.locator("article .note").select_text()
    portent.send(vague("1", title="Drop it all"), finding("f", issueId="1", severity="critical"))
    expect(page.locator("#live")).to_have_text("Paused")
    page.get_by_role("button", name="Dispatch").click()
    expect(page.locator("#toast")).to_contain_text("the issue has changed")
    expect(page.locator("article h2")).to_have_text("Drop it all")
    assert rulings(portent) == {}


def test_the_keyboard_rules_undoes_and_leaves_an_emptied_last_page(portent, page):
    portent.send(*(vague(str(it)) for it in range(21)))
    visit(page, portent.serve(), "attention?offset=20")
    for key in ["j", "Tab", "Tab", "Tab"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Dispatch")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_have_count(20)
    expect(page.locator("article").first).to_be_focused()
    portent.send(vague("new"))
    expect(page.locator("#live")).to_have_text("Paused")
    page.keyboard.press("r")
    expect(page.locator("article h2").first).to_have_text("It is broken (new)")
    expect(page.get_by_role("button", name="Undo")).to_be_enabled()
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("is undone")


@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_an_issue_moves_through_the_queue_as_events_come(portent, page, log):
    if log == "kafka":
        portent.flags = ["--brokers", os.environ["PORTENT_TEST_BROKERS"]]
    url = portent.serve()

    def send(event):
        assert page.request.post(f"{url}/api/events?repo={REPO}", data=event).ok

    def expect_in(label):
        expect(page.get_by_role("group", name=label, exact=True)).to_contain_text(f"{REPO}#1")
        expect(page.locator("main [data-key]")).to_have_count(1)

    send(vague("1"))
    visit(page, url, "queue")
    page.get_by_role("button", name="Dispatch").click()
    expect_in("Next")
    send({"type": "attempt_started", "issueId": "1", "persona": "small"})
    expect_in("Being worked on")
    assert rows(page, "Being worked on")[0][1] == "smallfor under a minute"
    send(outcome("1", "small", True, result="submitted"))
    expect_in("Awaits review")


def test_findings_are_handled_singly_and_many_at_once_and_can_be_found_afterwards(portent, page):
    portent.send(
        clear("9"), *(finding(it, severity="high", category="py/sql", filePath="db.py", line=7) for it in "abcd")
    )
    portent.send(*(finding(f"n{it}") for it in range(30)))
    url = portent.serve()
    visit(page, url, "findings")
    page.get_by_label("Severity").select_option("low")
    page.get_by_role("button", name="Select all 30").click()
    expect(page.locator("#selected")).to_have_text("30 selected")
    page.get_by_role("button", name="Accept selected").click()
    expect(page.locator("#toast")).to_contain_text("30 findings are accepted")
    page.get_by_role("link", name="Accepted").click()
    expect(page.locator(".heading")).to_contain_text("30 accepted findings")

    visit(page, url, "findings")
    for name, verb, answer in [
        ("a", "Dismiss", "By design"),
        ("b", "Resolve", "9"),
        ("c", "Supersede", ""),
        ("d", "Promote", ""),
    ]:
        page.locator("article", has_text=f"Finding {name}").get_by_role("button", name=verb).click()
        page.keyboard.type(answer)
        page.get_by_role("dialog").get_by_role("button", name=verb).click()
        expect(page.locator("#toast")).to_contain_text(f"“Finding {name}” is")
        expect(page.locator(".done")).to_have_count(0)
    statuses = {it["id"]: it["status"] for it in portent.run("findings", "--severity", "high")}
    assert statuses == {"a": "dismissed", "b": "resolved", "c": "superseded", "d": "open"}
    visit(page, url, "knowledge")
    expect(page.locator("article details")).to_contain_text("py/sql · db.py:7")


def test_an_old_episode_is_told_in_words_and_called_false(portent, page):
    portent.send(*series("seconds", [*steady(30), 900, *steady(300)]))
    visit(page, portent.serve(), "anomalies")
    expect(page.locator("article")).to_contain_text("It was 900 on")
    expect(page.locator("article")).to_contain_text("above the limit of")
    page.get_by_role("button", name="False alarm").click()
    expect(page.locator("article .badge").last).to_have_text("False alarm")
    assert portent.run("episodes")[0]["state"] == "false-alarm"


def test_a_finding_that_changed_after_it_was_selected_is_left_alone(portent, page):
    portent.send(finding("a"), finding("b"))
    visit(page, portent.serve(), "findings")
    page.get_by_role("button", name="Select this page").click()
    portent.run("findings", "accept", "a")
    page.get_by_role("button", name="Dismiss selected").click()
    page.keyboard.type("By design\n")
    expect(page.locator("#toast")).to_contain_text("1 of 2 dismissed")
    assert {it["id"]: it["status"] for it in portent.run("findings")} == {"a": "accepted", "b": "dismissed"}


def test_an_undo_stays_in_the_workspace_of_its_ruling(portent, page):
    portent.send(vague("1"), vague("1", workspace="other"))
    visit(page, portent.serve(), "queue")
    page.get_by_role("button", name="Dispatch").click()
    expect(page.locator("article")).to_have_count(0)
    page.get_by_label("Workspace").select_option("other")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#toast")).to_contain_text("is undone")
    assert rulings(portent) == {}
