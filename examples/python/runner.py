"""Works through a repository's backlog until no issue is ready or a budget has run out.

Run it at the top of the checkout, as many times at once as you want workers. The agent gets the issue's text
on its standard input, and its persona in PORTENT_PERSONA. What it prints is read as its log.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repo", required=True, help="the checkout's repository, as owner/name")
parser.add_argument("--agent", required=True, help="the shell command that runs an agent")
parser.add_argument("--check", required=True, help="the shell command that passes if the work is right")
parser.add_argument("--persona", help="claim only for this persona, and not for whichever is advised")
parser.add_argument("--review", action="store_true", help="report work that passes as submitted, for a review")
parser.add_argument("--renew-seconds", type=float, default=30, help="how often to report usage and renew the lease")
options = parser.parse_args()
LEASE = ["--lease-seconds", str(int(4 * options.renew_seconds) + 10)]


def portent(*arguments: str) -> dict[str, Any] | None:
    """The last line that a command prints, or None if it says no."""
    command = ["portent", *arguments, "--repo", options.repo, "--json"]
    ran = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if ran.returncode > 1:
        sys.exit(ran.returncode)
    return None if ran.returncode else json.loads(ran.stdout.strip().rpartition("\n")[2] or "{}")


def git(directory: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", directory, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def attempt(issue: str, persona: str, attempt_id: str, scratch: Path) -> dict[str, Any] | None:
    """Makes one attempt in a worktree, reports it, and gives the retry advice if there is any."""
    tree, log, text, checked = (scratch / name for name in ("tree", "agent.jsonl", "issue.txt", "check.txt"))
    own, base = ["--persona", persona, "--attempt", attempt_id], git(Path(), "rev-parse", "HEAD").strip()
    item = portent("inspect", issue) or {}
    text.write_text(f"{item['title']}\n\n{item['body'] or ''}\n", encoding="utf-8")

    def run(command: str, **streams: IO[bytes]) -> int | None:
        """The command's exit status, or None if Portent said to stop."""
        variables = os.environ | {"PORTENT_PERSONA": persona, "PORTENT_ISSUE": issue}
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=tree,
            env=variables,
            start_new_session=True,
            stdin=streams.get("stdin", subprocess.DEVNULL),
            stdout=streams["stdout"],
            stderr=streams.get("stderr"),
        )
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(options.renew_seconds)
                portent("ingest", "--issue", issue, *own, str(log))
                if portent("start", issue, *own, *LEASE) is None:
                    return None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    git(Path(), "worktree", "add", "--quiet", "--detach", str(tree), base)
    verdict, branch = ["inconclusive"], ""
    try:
        with text.open("rb") as given, log.open("wb") as said, checked.open("wb") as output:
            status = run(options.agent, stdin=given, stdout=said)
            git(tree, "add", "--all")
            if status == 0 and not git(tree, "diff", "--cached", "--name-only", base):
                verdict = ["failure", "--reason", "The agent changed nothing"]
            elif status == 0:
                git(tree, "commit", "--quiet", "--no-verify", "--allow-empty", "--message", f"Fix {issue}")
                check = run(options.check, stdout=output, stderr=output)
                if check == 0:
                    git(tree, "branch", branch := f"portent/{attempt_id[:12]}")
                    verdict = ["submitted" if options.review else "success"]
                elif check:
                    complaint = checked.read_text(errors="replace").replace("\0", "").strip()[-500:]
                    verdict = ["failure", "--reason", complaint]
                # What the check left behind is not the agent's work.
                git(tree, "reset", "--quiet", "--hard")
                git(tree, "clean", "--quiet", "--force", "-d")
    finally:
        # The money is spent even if this runner is being stopped.
        answer = portent("finish", issue, *verdict, *own, "--log", str(log), "--checkout", str(tree), "--base", base)
        git(Path(), "worktree", "remove", "--force", str(tree))
    print(issue, persona, verdict[0], branch, flush=True)
    if status:
        sys.exit(f"The agent exited with {status}. An outage would recur, so this worker stops.")
    return (answer or {}).get("advice")


# Raising SystemExit lets the clean-up above stop the agent too.
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
while lease := portent("next", "--claim", *LEASE, *(["--persona", options.persona] if options.persona else [])):
    claimed = lease["issueId"]
    while lease:
        with tempfile.TemporaryDirectory() as directory:
            advice = attempt(claimed, lease["persona"], lease["attemptId"], Path(directory))
        advised = advice and advice["persona"]
        is_ours = advised and options.persona in (None, advised)
        lease = portent("start", claimed, "--persona", str(advised), *LEASE) if is_ours else None
