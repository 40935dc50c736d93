"""A real server in a directory of its own, and Chromium."""

import json
import os
import re
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from histories import backlog
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
BINARY = os.environ["PORTENT_TEST_BIN"]
REPO = "acme/shop"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PAGES = ["queue", "issues", "findings", "agents", "spending", "anomalies", "knowledge", "calibration"]

expect.set_options(timeout=20_000)


class Portent:
    def __init__(self, directory):
        self.directory = directory
        self.process = None
        self.flags = []

    def run(self, *arguments, stdin=None):
        command = [BINARY, "--json", *self.flags, *map(str, arguments)]
        ran = subprocess.run(
            command, cwd=self.directory, env={}, input=stdin, capture_output=True, text=True, check=False
        )
        assert ran.returncode == 0, ran.stderr
        return [json.loads(line) for line in ran.stdout.splitlines()]

    def send(self, *events):
        return self.run("ingest", "--repo", REPO, "-", stdin="".join(json.dumps(it) + "\n" for it in events))

    def load_sample(self):
        self.run("ingest", ROOT / "examples/sample.jsonl")

    def serve(self, listen="127.0.0.1:0", **variables):
        log = self.directory / "serve.log"
        with log.open("w") as file:
            command = [BINARY, *self.flags, "serve", "--listen", listen]
            self.process = subprocess.Popen(command, cwd=self.directory, env=variables, stderr=file)
        while not (found := re.search(r"listening on (\S+)\n", log.read_text())):
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.05)
        self.url = found[1]
        return self.url

    def configure(self, text):
        (self.directory / "portent.toml").write_text(text)
        self.flags += ["--config", "portent.toml"]

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def get(self, path):
        with OPENER.open(self.url + path) as response:
            return response.read().decode()


@pytest.fixture
def portent(tmp_path):
    instance = Portent(tmp_path)
    yield instance
    instance.stop()


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A server with as many issues and agents as the public data has. No test may change it."""
    instance = Portent(tmp_path_factory.mktemp("large"))
    instance.configure("[budgets]\nworkspace = { day_usd = 500 }")
    instance.send(*backlog(issues=325, agents=158, attempts=8))
    instance.serve()
    yield instance
    instance.stop()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"])


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 1000})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
    yield page
    context.close()
    assert faults == []


def visit(page, url, name):
    page.goto("about:blank")
    page.goto(f"{url}/#/{name}")
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.locator("h1")).not_to_have_text("This could not be shown")


def rows(page, label):
    """The cells of a table, as text."""
    group = page.get_by_role("group", name=label, exact=True)
    return group.locator("tbody tr").evaluate_all("all => all.map(it => [...it.cells].map(it => it.textContent))")
