"""The example runner, with a script in the agent's place."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from support import BINARY, PATIENCE_SECONDS, ROOT, environment

# It fixes nothing as small, and overspends on the issue 3 until it is stopped.
AGENT = """
cat >/dev/null
result() { printf '{"type":"result","session_id":"%s","total_cost_usd":%s}\\n' "$PORTENT_ISSUE-$PORTENT_PERSONA" "$1"; }
if [ "$PORTENT_ISSUE" = 3 ]; then result 7; sleep 600; fi
echo "$PORTENT_PERSONA" >"fix-$PORTENT_ISSUE.txt"
if [ "$PORTENT_PERSONA" = small ]; then result 0.25; else result 2; fi
"""
CHECK = "touch report.xml; grep -q large fix-*.txt || { echo 'test_total fails'; exit 1; }"


def test_two_runners_work_a_backlog_to_its_end(tmp_path: Path) -> None:
    variables = environment({}) | {f"GIT_{who}_NAME": "Test" for who in ["AUTHOR", "COMMITTER"]}
    variables |= {"EMAIL": "test@example.com", "PATH": f"{BINARY.parent}:{variables['PATH']}"}
    here: dict[str, Any] = {"cwd": tmp_path, "env": variables, "text": True}

    def run(*command: str, stdin: str = "") -> Any:
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True, **here).stdout

    def rows(*arguments: str) -> list[Any]:
        return [json.loads(line) for line in run("portent", *arguments, "--json").splitlines()]

    run("git", "init", "-qb", "main")
    run("git", "commit", "-qm", "Start", "--allow-empty")
    events: list[dict[str, Any]] = [{"type": "settings", "toml": "plan.exploration_share = 0"}]
    for old in range(40):
        past = {"type": "outcome", "issueId": f"old{old}", "time": f"2025-01-01T09:{old:02}:00Z"}
        events.append(past | {"persona": "small", "result": ["success", "failure"][old % 2], "costUsd": 0.25})
        events.append(past | {"persona": "large", "result": "success", "costUsd": 2})
    extras: dict[str, dict[str, Any]] = {"total": {}, "tax": {"labels": ["security"]}, "refund": {"budgetUsd": 5}}
    for number, (name, more) in enumerate(extras.items(), 1):
        body = f"{name}() in shop/{name}.py returns -{number} for an empty list. It should return 0."
        events.append({"type": "work_item", "issueId": number, "title": f"Mend {name}()", "body": body} | more)
    run("portent", "ingest", "--repo", "acme/shop", "-", stdin="".join(json.dumps(it) + "\n" for it in events))

    command = [sys.executable, f"{ROOT}/examples/python/runner.py", "--repo", "acme/shop", "--renew-seconds", "0.3"]
    runners = [subprocess.Popen([*command, "--agent", AGENT, "--check", CHECK], **here) for _ in range(2)]
    assert [it.wait(PATIENCE_SECONDS) for it in runners] == [0, 0]

    statuses = {it["issueId"]: it["status"] for it in rows("issues") if it["issueId"].isdigit()}
    assert statuses == {"1": "solved", "2": "waiting", "3": "waiting"}
    spent = rows("spend", "--by", "issue", "--since", "2025-02-01")
    assert [(it["key"], it["attempts"], it["costUsd"]) for it in spent] == [
        ("acme/shop#3", 1, 7),
        ("acme/shop#1", 2, 2.25),
    ]
    reports = [it for it in rows("inspect", "1")[0]["timeline"] if it["kind"] in ["failed", "succeeded"]]
    assert [(it["actor"], it["reasons"], it["files"]) for it in reports] == [
        ("small", ["test_total fails"], ["fix-1.txt"]),
        ("large", [], ["fix-1.txt"]),
    ]
    (branch,) = run("git", "branch", "--list", "portent/*").split()
    assert run("git", "show", f"{branch}:fix-1.txt") == "large\n"
    assert len(run("git", "worktree", "list").splitlines()) == 1
