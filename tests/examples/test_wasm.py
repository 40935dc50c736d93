"""The npm package, installed from its tarball, answers as `portent decide` does."""

import json
import os
import random
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest
from support import BINARY, ROOT, environment, output, run

SCHEMA = "vg.decision.request.v1"
EXAMPLES = (ROOT / "examples/decisions.jsonl").read_text()
PATHS = ["src/auth/login.rs", "./src\\cart/../db/Store.ts", "tests/test_cart.py", "a/b/c/d.go", "a/b/e/View.js", "x.c"]
PATHS += ["db/Migrations/1.sql", "é/naïve.py", " lib/api.rb ", ""]
MESSAGES = ["Connection refused", "AssertionError in src/auth/login.rs", "error[E0425] at src\\db\\Store.ts", "😀"]
ODD: list[object] = [None, "", " ", "7", " 2 ", 7, -1, 0.5, 2.0, 1e300, 2**32, True, [], [None, 5], {}, "HIGH"]
ODD += ["x" * 1024, "x" * 1025, ["d/" * 32], ["d/" * 33], ["f"] * 5000, ["f"] * 5001]

ANSWER_EACH_LINE = """
import { readFileSync } from "node:fs";
import { load } from "portent-decisions";
const engine = await load({ packs: process.env.PACKS || undefined });
for (const line of readFileSync(0, "utf8").trimEnd().split("\\n")) console.log(String(engine.decideJson(line)));
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("project")
    install = ["npm", "install", "--offline", "--no-audit", "--prefix", str(directory)]
    output([*install, os.environ["PORTENT_TEST_PACKAGE"]], {})
    return directory


def node(project: Path, script: str, stdin: str = "", packs: str = "") -> str:
    (project / "main.mjs").write_text(script)
    return output(["node", str(project / "main.mjs")], {"PACKS": packs}, stdin)


def portent(data: Path, arguments: str, stdin: str = "") -> str:
    ran = run([str(BINARY), "--json", "--data-dir", str(data), *arguments.split()], {}, stdin)
    assert ran.returncode < 2, ran.stderr
    return ran.stdout


def features() -> dict[str, list[str]]:
    packs = (ROOT / "src/decisions/seed.toml").read_text().split("[[pack]]")[1:]
    return {re.findall(r'decision = "(\w+)"', it)[0]: re.findall(r'name = "(\w+)"', it) for it in packs}


def generated(seed: int, count: int) -> str:
    """About half have one part that is odd: of another type, in another letter case, twice or missing."""
    draw, known, lines = random.Random(seed), features(), []
    for _ in range(count):
        family = draw.choice(list(known))
        names = [*known[family], "repair_rounds_exhausted", "of_our_own"]
        evidence: list[dict[str, Any]] = [
            {
                "id": draw.choice(["e1", "e2", 'é\n"', 12]),
                "kind": "test",
                "feature": draw.choice(names),
                "value": draw.choice([True, True, False, 1, -0.0, 3, draw.random(), draw.random()]),
            }
            for _ in range(draw.randrange(5))
        ]
        whole: dict[str, Any] = {
            "files": draw.sample(PATHS, draw.randrange(5)),
            "filePath": draw.choice(PATHS),
            "message": draw.choice(MESSAGES),
            "severity": draw.choice(["info", "medium", "critical"]),
            "mode": draw.choice(["", "flow"]),
            "repairRounds": draw.randrange(4),
            "maxRepairRounds": draw.randrange(4),
            "issueId": "7",
            "rule": "no-eval",
            "ours": [1],
        }
        context = {key: value for key, value in whole.items() if draw.random() < 0.5}
        request = {"schema": SCHEMA, "decision": family, "context": context, "evidence": evidence, "repo": "a/b"}
        part: dict[str, Any] = draw.choice([request, context, context, *evidence[:1]])
        if part and draw.random() < 0.5:
            key = draw.choice(list(part))
            changed = draw.choice([key, key, key, key.upper(), "other"])
            part[changed] = draw.choice([*ODD, *[part[key]] * 8])
            if draw.random() < 0.3:
                del part[key]
        lines.append(json.dumps(request, ensure_ascii=draw.random() < 0.5) + "\n")
    return "".join(lines)


def assert_same(project: Path, data: Path, requests: str, packs: str = "") -> list[Any]:
    expected = portent(data, "decide -", requests).splitlines()
    found = node(project, ANSWER_EACH_LINE, requests, packs).splitlines()
    for request, own, commands in zip(requests.splitlines(), found, expected, strict=True):
        assert own == commands, request[:2000]
    return [json.loads(it) for it in found]


def test_the_examples_and_generated_requests_get_the_same_bytes(project: Path, tmp_path: Path) -> None:
    assert None not in assert_same(project, tmp_path, EXAMPLES)
    answers = assert_same(project, tmp_path, generated(1, 6000))
    assert 300 < answers.count(None) < 3000
    assert len({it["selected"] for it in answers if it}) == 23


def test_a_fitted_pack_gives_the_same_bytes(project: Path, tmp_path: Path) -> None:
    draw, events = random.Random(1), []
    for number in range(400):
        feature, label = draw.choice([("of_our_own", "unrelated"), ("passed_on_rerun", "related")])
        evidence = [{"id": "e", "kind": "test", "feature": feature, "value": True}]
        request = {"id": str(number), "repo": f"acme/r{number % 6}", "evidence": evidence}
        events.append({"type": "decision_request", "decision": "failure_related"} | request)
        label = label if draw.random() < 0.9 else "related"
        events.append({"type": "decision_label", "requestId": str(number), "label": label})
    portent(tmp_path, "ingest -", "".join(json.dumps(it) + "\n" for it in events))
    portent(tmp_path, "recalibrate --activate")
    answers = assert_same(project, tmp_path, generated(2, 1000), portent(tmp_path, "packs"))
    fitted = [it for it in answers if it and it["decision"] == "failure_related"]
    assert all("seed" not in it["calibrationId"] for it in fitted)
    assert any("of_our_own" in it["reasonCodes"] for it in fitted)


def test_it_gives_null_and_a_reason_where_it_might_have_thrown(project: Path) -> None:
    script = """
    import { readFileSync } from "node:fs";
    import { load } from "portent-decisions";
    const good = JSON.parse(readFileSync(0, "utf8")), loop = {};
    loop.self = loop;
    const cut = { ...good, context: { ...good.context, message: "😀".slice(0, 1) } };
    const onError = (reason) => { console.log(reason.split("\\n")[0]); throw new Error("a careless handler"); };
    const engine = await load({ onError });
    const bad = [undefined, 5, loop, 1n, { ...good, decision: "weather" }, { ...good, more: "x".repeat(5e6) }];
    const answers = [...bad.map(engine.decide), engine.decideJson(), engine.decideJson("[".repeat(1e5))];
    const packs = [{ decision: "failure_related", bands: [0.9, 0.8, 0.7], bias: [0] }];
    for (const options of [{ wasm: "absent.wasm" }, { wasm: new Uint8Array(8) }, { packs }, { packs: "" }]) {
      const broken = await load({ ...options, onError });
      answers.push(broken.isReady || broken.decide(good));
    }
    const module = new WebAssembly.Module(readFileSync(new URL(import.meta.resolve("portent-decisions/decisions.wasm"))));
    console.log(JSON.stringify([answers, engine.decide(cut).abstain, WebAssembly.Module.imports(module)]));
    """
    *reasons, last = node(project, script, EXAMPLES.splitlines()[0]).splitlines()
    assert json.loads(last) == [[None] * 12, False, []]
    for part in ['decision: "weather" is not one of', "limit of 4 MiB", "absent.wasm", "pack 1: bias: needs a weight"]:
        assert any(part in it for it in reasons), reasons


def test_the_readme_runs_and_the_types_know_every_option(project: Path, tmp_path: Path) -> None:
    example = re.findall(r"```js\n(.*?)```", (ROOT / "wasm/README.md").read_text(), re.DOTALL)[0]
    assert node(project, example) == "unrelated\n"

    def type_check(source: str) -> subprocess.CompletedProcess[str]:
        (project / "typed.mts").write_text(source + "\ndeclare const console: any;")
        command = [
            "tsc",
            "--strict",
            "--noEmit",
            "--module",
            "node16",
            "--target",
            "es2022",
            "--lib",
            "es2022",
            "typed.mts",
        ]
        return subprocess.run(command, cwd=project, env=environment({}), capture_output=True, text=True, check=False)

    typed = example + 'import type { DecisionResult } from "portent-decisions";\n'
    for answer in portent(tmp_path, "decide -", EXAMPLES).splitlines():
        typed += f'({answer}) satisfies DecisionResult<"{json.loads(answer)["decision"]}">;\n'
    assert type_check(typed).stdout == ""
    assert "no overlap" in type_check(example + 'result?.selected === "forge";').stdout
