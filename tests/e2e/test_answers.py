"""Each page answers its question, with the figures that its command gives."""

import http.server
import json
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

from conftest import REPO, rows, visit
from histories import clear, finding, outcome
from playwright.sync_api import expect


def percent(share):
    return f"{int(share * 100 + 0.5)}%"


def close_to(text, usd):
    return text == "Unknown" if usd is None else abs(float(text.lstrip("$").replace(",", "")) - usd) < 0.0051


def test_the_queue_has_the_figures_of_next_attention_and_budgets(large, page):
    visit(page, large.url, "queue")
    [budget] = large.run("budgets")
    counts = [str(len(large.run(it))) for it in ["attention", "next"]]
    expect(page.locator(".tile strong")).to_have_text([*counts, "0", "0", f"${budget['leftUsd']:.2f}"])
    offered = large.run("next", "--budget-usd", budget["leftUsd"], "--limit", 8)
    for (issue, persona, chance, usd), it in zip(rows(page, "Next"), offered, strict=True):
        assert issue.endswith(f"#{it['issueId']}") and (persona, chance) == (
            it["persona"],
            percent(it["successProbability"]),
        )
        assert close_to(usd, it["expectedCostUsd"])


def test_issues_are_searched_filtered_and_sorted_as_the_command_does_and_the_address_keeps_it(large, page):
    persona = large.run("personas")[0]["persona"]
    visit(page, large.url, "queue")
    page.keyboard.press("/")
    page.keyboard.type("RETURNS")
    expect(page.get_by_role("searchbox")).to_have_value("RETURNS")
    page.keyboard.press("Enter")
    for label, value in [("Status", "solved"), ("Agent", persona), ("Order", "costliest")]:
        expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")
        page.get_by_role("combobox", name=label).select_option(value)
        page.wait_for_url(f"**{value}*")
    page.reload()
    listed = large.run(
        "issues", "--search", "returns", "--status", "solved", "--persona", persona, "--sort", "costliest"
    )
    expect(page.locator("tbody .note")).to_have_text([f"{it['repo']}#{it['issueId']}" for it in listed])
    assert len(listed) > 1 and all(close_to(row[4], it["spentUsd"]) for row, it in zip(rows(page, "Issues"), listed))


def test_agents_has_the_figures_of_personas_effectiveness_and_blind_spots(large, page):
    for scope in [[], ["--repo", REPO]]:
        visit(page, large.url, f"agents?repo={REPO}" if scope else "agents")
        personas = large.run("personas", *scope, "--limit", 12)
        for (name, chance, _, won, failed, usd, _), it in zip(rows(page, "Ranking"), personas, strict=True):
            assert name.endswith(it["persona"]) and close_to(usd, it["meanCostUsd"])
            assert (chance, int(won), int(failed)) == (
                percent(it["successProbability"]),
                it["successes"],
                it["failures"],
            )
    records = {(it["persona"], it["system"]): it for it in large.run("effectiveness", "--repo", REPO)}
    modules = page.locator(".heat thead th").all_text_contents()[1:]
    for persona, *cells in rows(page, "Heat map"):
        own = [records.get((persona, f"module:{it.rstrip('/')}")) for it in modules]
        assert cells == [
            f"{percent(it['successRate'])}{it['successes']} of {it['sampleSize']}" if it else "·" for it in own
        ]

    weak = large.run("blind-spots")[0]["persona"]
    visit(page, large.url, f"agents?q={weak}")
    page.get_by_role("link", name=weak).click()
    expect(page.get_by_role("link", name="Show everyone's")).to_be_visible()
    spots = large.run("blind-spots", "--persona", weak, "--limit", 10)
    assert [it[1] for it in rows(page, "Weak spots")] == [f"{it['failures']} of {it['sampleSize']}" for it in spots]


def test_spending_has_the_figures_and_the_csv_of_spend(large, page):
    visit(page, large.url, "spending")
    page.get_by_role("link", name="7 days").click()
    since = (datetime.now(UTC) - timedelta(days=6)).date()
    expect(page.locator(".heading")).to_contain_text(f"From {since}")
    for by, label in [("persona", "By agent"), ("repo", "By repository")]:
        spent = large.run("spend", "--by", by, "--since", since, "--limit", 10)
        for (key, usd, each, solved, *_), it in zip(rows(page, label), spent, strict=True):
            assert (key, int(solved)) == (it["key"], it["solved"]) and close_to(usd, it["costUsd"])
            assert not it["solved"] or close_to(each, it["costPerSolvedUsd"])
    expect(page.locator("svg.chart")).to_contain_text("Budget $500.00")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV by repo").click()
    assert Path(download.value.path()).read_text().count("acme/") == 3


def test_findings_anomalies_and_calibration_have_their_commands_figures(large, page):
    visit(page, large.url, "findings")
    expect(page.locator("article h2")).to_have_text(
        [it["title"] for it in large.run("findings", "--queue", "--limit", 20)]
    )
    visit(page, large.url, "anomalies")
    expect(page.locator(".heading")).to_contain_text(f"{len(large.run('episodes'))} episodes")
    briers = []
    for scope in [[], ["--repo", REPO]]:
        visit(page, large.url, f"calibration?repo={REPO}" if scope else "calibration")
        briers.append([f"{it['brier']:.3f}" for it in large.run("evaluate", *scope)][:2])
        assert [it[1] for it in rows(page, "The forecast, before any attempt at an issue")] == briers[-1]
    assert briers[0] != briers[1]


def test_calibration_says_when_cases_are_few_and_catches_up(portent, page):
    portent.send(outcome("0", "small", True), *(it for id in "1234" for it in [clear(id), outcome(id, "small", True)]))
    visit(page, portent.serve(), "calibration")
    expect(page.locator("main")).to_contain_text("With only 4 cases")
    portent.send(*(it for id in range(5, 105) for it in [clear(str(id)), outcome(str(id), "small", False)]))
    expect(page.locator("main")).to_contain_text("104 cases.")
    expect(page.locator(".heading")).to_contain_text("Up to date")


def test_a_free_agent_is_the_best_for_the_money_and_the_retired_and_unpriced_are_named(portent, page):
    for persona, wins, usd in [("free", 19, 0), ("dear", 20, 5), ("old", 20, 0), ("unpriced", 9, None)]:
        portent.send(*(outcome(f"{persona}{it}", persona, it < wins, costUsd=usd) for it in range(20)))
    portent.run("roster", "retire", "old")
    visit(page, portent.serve(), "agents")
    expect(page.locator(".tile", has_text="Best for the money").locator("strong")).to_have_text("free")
    assert rows(page, "Ranking")[-1][0] == "4. old Retired"
    expect(page.locator("main")).to_contain_text("1 agent with no known cost is left out")


def test_an_issue_opens_with_where_it_stands_now(portent, page):
    portent.load_sample()
    url, status = portent.serve(), page.get_by_role("region", name="Status")
    visit(page, url, f"issue?of={REPO}&issue=SHOP-21")
    expect(status).to_contain_text("Run large next")
    assert rows(page, "Attempts")[0][1] == "Failed" and rows(page, "Effects")
    expect(page.locator("main")).not_to_contain_text("Plan:")
    portent.send(finding("f", issueId="SHOP-21", severity="critical"))
    expect(status).to_contain_text("It needs a person")
    expect(page.locator(".timeline").first).not_to_contain_text("severeFinding")

    visit(page, url, f"issue?of={REPO}&issue=SHOP-22")
    expect(page.locator("svg.tree")).to_contain_text("auth/login.rs")
    scopes = [{"scopeKind": "file", "scopeRef": "src/auth/session.rs"}]
    portent.send(
        {
            "type": "intelligence_item",
            "kind": "invariant",
            "title": "One store",
            "body": "Only Redis.",
            "scopes": scopes,
        }
    )
    portent.run("knowledge", "approve", next(it["id"] for it in portent.run("knowledge") if it["title"] == "One store"))
    expect(page.locator("main")).to_contain_text("Only Redis.")

    portent.send({"type": "settings", "toml": "signals.unread_text = true"})
    portent.send(
        clear("zh", title="购物车为空时总价错误", body="当购物车为空的时候，总价函数返回负一，应该返回零。" * 3)
    )
    visit(page, url, f"issue?of={REPO}&issue=zh")
    expect(page.locator("main")).to_contain_text("The text was not read")


class Embeddings(http.server.BaseHTTPRequestHandler):
    """A stand-in for a model, to which money and cents mean the same."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        vectors = [[1, 0] if "cents" in it or "money" in it else [0, 1] for it in texts]
        body = json.dumps({"data": [{"index": at, "embedding": it} for at, it in enumerate(vectors)]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_knowledge_is_found_by_its_meaning_approved_and_dismissed(portent, page):
    titles = ["Totals are in cents", "Tokens expire hourly"]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        portent.configure(f'[intelligence.embedding]\nmodel = "m"\nbase_url = "http://127.0.0.1:{model.server_port}"')
        portent.send(*({"type": "intelligence_item", "kind": "invariant", "title": it} for it in titles))
        portent.run("embeddings", "backfill")
        visit(page, portent.serve(), "knowledge")
        page.keyboard.press("/")
        page.keyboard.type("money\n")
        expect(page.locator(".heading")).to_contain_text("found")
        expect(page.locator("article h2").first).to_have_text(titles[0])
        page.get_by_role("button", name="Approve").first.click()
        expect(page.locator("article .badge").first).to_have_text("Approved")
        model.shutdown()

    page.get_by_role("link", name="To approve").click()
    expect(page.locator("article h2")).to_have_text([titles[1]])
    page.get_by_role("button", name="Dismiss").click()
    page.keyboard.type("Daily\n")
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()
    assert {it["status"]: it["dismissedReason"] for it in portent.run("knowledge")} == {
        "approved": None,
        "dismissed": "Daily",
    }


def test_an_attempt_that_a_budget_would_refuse_says_so(portent, page):
    portent.configure("[budgets]\npersonas.large = { day_usd = 2 }")
    portent.send(outcome("0", "large", True, costUsd=3), clear("1"))
    url = portent.serve()
    for name in ["queue", f"issue?of={REPO}&issue=1"]:
        visit(page, url, name)
        expect(page.locator("main")).to_contain_text("No room in this budget: large, today.")
