"""The npm package in a browser, with no bundler."""

import os
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from conftest import BINARY, ROOT

ANSWER = """async (lines) => {
  const { load } = await import("./index.js");
  const [engine, absent] = [await load(), await load({ wasm: "absent.wasm" })];
  return [lines.map(engine.decideJson), absent.isReady, absent.decideJson(lines[0])];
}"""


def test_chromium_gives_the_same_bytes_as_the_command(browser, tmp_path):
    examples = ROOT / "examples/decisions.jsonl"
    expected = subprocess.check_output([BINARY, "decide", examples], cwd=tmp_path, env={}, text=True).splitlines()
    with tarfile.open(os.environ["PORTENT_TEST_PACKAGE"]) as package:
        package.extractall(tmp_path)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{server.server_port}/package/")
        assert page.evaluate(ANSWER, examples.read_text().splitlines()) == [expected, False, None]
        server.shutdown()
