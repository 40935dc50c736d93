"""Generated events."""

import random
from datetime import UTC, datetime, timedelta


def vague(issue, **more):
    return {"type": "work_item", "issueId": issue, "title": f"It is broken ({issue})", **more}


def clear(issue, **more):
    name = "".join(random.Random(issue).choices("abcdefghijklmnopqrstuvwxyz", k=10))
    body = f"{name}() in shop/{name}.py returns -1 for an empty list. It should return 0."
    return {"type": "work_item", "issueId": issue, "title": f"{name}() returns -1", "body": body, **more}


def outcome(issue, persona, has_won, **more):
    result = "success" if has_won else "failure"
    return {"type": "outcome", "issueId": issue, "persona": persona, "result": result, **more}


def finding(name, **more):
    return {"type": "finding", "findingId": name, "title": f"Finding {name}", "severity": "low", **more}


def series(metric, values):
    return [{"type": "metric", "stage": "build", "metric": metric, "value": it} for it in values]


def steady(count):
    return [100 + at % 3 for at in range(count)]


def backlog(issues, agents, attempts, a_day=30):
    """Issues in three repositories up to today, of which two in three were tried, with findings and a series."""
    chance, now = random.Random(1), datetime.now(UTC)
    for number in range(issues):
        time = (now - timedelta(days=(issues - number) / a_day)).isoformat()
        issue, common = str(number), {"repo": ["acme/shop", "acme/web", "acme/tax"][number // 3 % 3], "time": time}
        yield (vague if number % 9 == 0 else clear)(issue, **common)
        for agent in chance.sample(range(agents), attempts if number % 3 else 0):
            name, skill = f"2025{agent:04}_scaffold-of-a-long-name_model-{agent}", 0.2 + 0.6 * agent / agents
            usd = round((0.1 + skill) * chance.uniform(0.8, 1.2), 2) if agent % 5 else None
            files = [f"src/part{number % 7}/file{number % 4}.py"]
            yield outcome(issue, name, chance.random() < skill, costUsd=usd, files=files, **common)
        yield finding(f"f{number}", category=f"rule{number % 4}", filePath="src/cart.py", line=number + 1, **common)
        yield series("seconds", [900 if number % 100 == 99 else 100 + number % 3])[0] | {"time": time}
    yield {"type": "intelligence_item", "kind": "invariant", "title": "Totals are in cents"}
