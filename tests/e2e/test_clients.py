"""The API and the MCP server, as other people's tools see them."""

import asyncio
import json
import subprocess

import jsonschema
from conftest import BINARY, REPO, ROOT
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from prometheus_client.parser import text_string_to_metric_families

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "ignored_auth",
]


def test_schemathesis_finds_no_server_error_and_no_mismatch(portent):
    portent.load_sample()
    item = portent.run("knowledge")[0]["id"]
    url = portent.serve(PORTENT_TOKEN="s3cret")
    # Without real names, most answers would be empty pages and 404s, which fit any schema.
    real = {
        "path.owner": ["acme"],
        "path.repo": ["shop"],
        "path.issue": ["SHOP-21", "SHOP-22", "SHOP-20"],
        "path.id": [item, "review-1"],
        "query.repo": [REPO],
        "query.workspace": ["default"],
        "query.stage": ["build"],
        "query.metric": ["test_duration"],
        "query.q": ["fail"],
        "query.offset": [0],
        "body.repo": [REPO],
    }
    config = "".join(f"dictionaries.d{at}.values = {json.dumps(values)}\n" for at, values in enumerate(real.values()))
    config += "".join(
        f'parameters."{key}" = {{ dictionary = "d{at}", probability = 0.8 }}\n' for at, key in enumerate(real)
    )
    (portent.directory / "schemathesis.toml").write_text(config)
    command = ["schemathesis", "run", f"{url}/api/openapi.json", "--header", "Authorization: Bearer s3cret"]
    command += ["--checks", ",".join(CHECKS), "--seed", "1", "--max-examples", "15", "--phases", "coverage,fuzzing"]
    # The stream never ends.
    command += ["--exclude-operation-id", "stream_signals", "--suppress-health-check", "all", "--no-color"]
    ran = subprocess.run(command, cwd=portent.directory, capture_output=True, text=True, check=False)
    print(ran.stdout[-3000:])
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert portent.run("replay", "--verify")[0]["differences"] == 0


def test_the_dashboard_fits_the_types_of_the_openapi_document(portent):
    portent.serve()
    document = portent.directory / "openapi.json"
    document.write_text(portent.get("/api/openapi.json"))
    subprocess.run(["openapi-typescript", document, "--output", ROOT / "dashboard/openapi.d.ts"], check=True)
    checked = subprocess.run(["tsc", "--project", ROOT / "dashboard"], capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout


def test_prometheus_can_read_the_metrics(portent):
    odd = 'a "b"\\\nc'
    portent.send({"type": "work_item", "workspace": odd, "issueId": "1", "title": "Fix it"})
    portent.send({"type": "usage", "workspace": odd, "issueId": "1", "persona": "small", "costUsd": 0.25})
    portent.serve()
    portent.get("/api/issues")
    samples = [it for family in text_string_to_metric_families(portent.get("/prometheus")) for it in family.samples]
    values = {(it.name, *sorted(it.labels.values())): it.value for it in samples}
    assert values["portent_events_total", odd, "work_item"] == 1
    assert values["portent_spend_usd", odd, REPO, "small"] == 0.25
    assert values["portent_http_requests_total", "200", "list_issues"] == 1
    assert values["portent_http_request_seconds_bucket", "+Inf", "list_issues"] == 1


def test_each_event_and_output_fits_its_json_schema(portent):
    portent.load_sample()
    portent.run("decide", "--record", "--repo", REPO, str(ROOT / "examples/decisions.jsonl"))
    schemas = {it["title"].lower(): it for it in portent.run("schemas", "--format", "json")}
    for record in portent.run("log") + portent.run("outputs"):
        jsonschema.validate(record, schemas[record["type"].replace("_", "")])
    assert not jsonschema.Draft202012Validator(schemas["outcome"]).is_valid({"repo": REPO, "issueId": "1"})


async def work_as_an_agent(portent, session):
    called = set()

    async def call(name, **arguments):
        result = await session.call_tool(name, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        called.add(name)
        return result.structured_content

    await session.initialize()
    body = "`total()` in src/cart/total.rs returns -1 for an empty cart. It should return 0."
    assessment = await call("assess_issue", issueId="7", title="Fix the total", body=body)
    assert (assessment["repo"], assessment["action"]) == (REPO, "dispatch-local")
    await call("start_attempt", issueId="7", persona="small")
    second = await session.call_tool("start_attempt", {"issueId": "7", "persona": "large"})
    assert second.is_error and "small is working on it" in second.content[0].text

    finding = await call("record_finding", issueId="7", severity="low", title="Slow", filePath="src/cart/total.rs")
    scopes = [{"scopeKind": "path", "scopeRef": "src/cart"}]
    item = await call("record_knowledge", kind="invariant", title="Totals are in cents", scopes=scopes)
    assert (item["status"], item["source"]) == ("candidate", "agent")
    portent.run("knowledge", "approve", item["id"])
    briefing = await call("get_briefing", files=["src/cart/total.rs"])
    assert "Totals are in cents" in [it["title"] for it in briefing["knowledge"]]
    assert [it["id"] for it in briefing["files"][0]["findings"]] == [finding["id"]]
    assert (await call("search_knowledge", q="cent"))["items"][0]["id"] == item["id"]

    failed = await call("record_outcome", issueId="7", persona="small", result="failure")
    assert failed["outputs"][-1]["type"] == "retry_advice"
    await call("record_outcome", issueId="7", persona="large", result="success")
    await call("resolve_finding", findingId=finding["id"], resolvedByIssueId="7")
    assert (await call("list_issue_findings", issueId="7"))["items"][0]["status"] == "resolved"
    assert (await call("record_retrospective", issueId="7", summary="It was a sign."))["author"] == "agent"
    assert (await call("get_issue", issueId="7"))["failures"] == 1

    await call("close_issue", issueId="7")
    await call(
        "assess_issue", issueId="8", title="Round the tax", body="`tax()` in src/tax.rs rounds 0.5 down, not up."
    )
    assert [it["issueId"] for it in (await call("list_queue"))["items"]] == ["8"]
    persona = (await call("claim_issue"))["persona"]
    assert await call("claim_issue") == {"note": "No issue is ready."}
    await call("record_usage", issueId="8", persona=persona, costUsd=0.5)
    assert (await call("finish_attempt", issueId="8", result="submitted"))["status"] == "in-review"

    for lowering in [{"labels": ["security"]}, {"labels": ["scope:quick-fix"]}, {"labels": [], "title": "Tidy up"}]:
        held = await call("assess_issue", **{"issueId": "9", "title": "Mend the sign-in", "body": body} | lowering)
        assert (held["action"], held["status"]) == ("needs-human", "waiting")

    mistaken = await session.call_tool("record_finding", {"title": "Slow", "severty": "low"})
    assert mistaken.is_error and "did you mean severity?" in mistaken.content[0].text
    assert {tool.name for tool in (await session.list_tools()).tools} == called


def use_the_tools(portent):
    async def connect():
        server = StdioServerParameters(command=BINARY, args=["mcp", "--repo", REPO], cwd=portent.directory)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await work_as_an_agent(portent, session)

    asyncio.run(connect())
    assert [it["severity"] for it in portent.run("inspect", "7", "--findings")] == ["low"]


def test_the_official_mcp_client_lists_and_calls_every_tool(portent):
    use_the_tools(portent)


def test_the_tools_work_beside_a_server(portent):
    portent.serve(PORTENT_TOKEN="s3cret")
    use_the_tools(portent)
