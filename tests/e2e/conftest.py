"""A real server in a directory of its own."""

import json
import os
import re
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = os.environ["PORTENT_TEST_BIN"]
REPO = "acme/shop"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Portent:
    def __init__(self, directory):
        self.directory = directory
        self.process = None

    def run(self, *arguments, stdin=None):
        command = [BINARY, "--json", *map(str, arguments)]
        ran = subprocess.run(
            command, cwd=self.directory, env={}, input=stdin, capture_output=True, text=True, check=False
        )
        assert ran.returncode == 0, ran.stderr
        return [json.loads(line) for line in ran.stdout.splitlines()]

    def send(self, *events):
        return self.run("ingest", "--repo", REPO, "-", stdin="".join(json.dumps(it) + "\n" for it in events))

    def load_sample(self):
        self.run("ingest", ROOT / "examples/sample.jsonl")

    def serve(self, **variables):
        log = self.directory / "serve.log"
        with log.open("w") as file:
            command = [BINARY, "serve", "--listen", "127.0.0.1:0"]
            self.process = subprocess.Popen(command, cwd=self.directory, env=variables, stderr=file)
        while not (found := re.search(r"listening on (\S+)\n", log.read_text())):
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.05)
        self.url = found[1]
        return self.url

    def get(self, path):
        with OPENER.open(self.url + path) as response:
            return response.read().decode()


@pytest.fixture
def portent(tmp_path):
    instance = Portent(tmp_path)
    yield instance
    if instance.process:
        instance.process.kill()
        instance.process.wait()
