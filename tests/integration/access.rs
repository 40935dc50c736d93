//! Who may do what over HTTP.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::command::{Background, Shell};
use crate::support::events::{
    REPO, closed, finding, invariant_id, item, metric, outcome, retrospective, sighting, with,
};

const CONFIG: &str = "
server.access = [
    { name = 'viewer', token_env = 'VIEWER' },
    { name = 'agent', token_env = 'AGENT', role = 'produce' },
    { name = 'tenant', token_env = 'TENANT', role = 'write', workspaces = ['own'] },
    { username = 'lead', password_env = 'LEAD', role = 'write' },
]";

fn guarded() -> (Shell, Background, Client) {
    let variables = [
        ("VIEWER", "v"),
        ("AGENT", "a"),
        ("TENANT", "t"),
        ("LEAD", "pass:word"),
        ("PORTENT_CONFIG", "portent.toml"),
    ];
    let shell = variables
        .iter()
        .fold(Shell::new(), |shell, (name, value)| shell.with_variable(name, value));
    shell.write("portent.toml", CONFIG);
    let (server, url) = shell.serve();
    (shell, server, Client::new(&url))
}

fn basic(client: &Client, pair: &str) -> Client {
    client.with("Authorization", &format!("Basic {}", BASE64_STANDARD.encode(pair)))
}

/// Each route in the OpenAPI document that is about a workspace, with its required parameters filled in.
fn routes(client: &Client) -> Vec<(String, String)> {
    let mut routes = Vec::new();
    for (template, methods) in client.get("/api/openapi.json")["paths"].as_object().unwrap() {
        for (method, operation) in
            methods.as_object().unwrap().iter().filter(|(_, it)| it.get("security").is_some())
        {
            let id =
                if template.contains("intelligence") { invariant_id("SECRET") } else { "f".into() };
            let mut path = template
                .replace("{owner}/{repo}", REPO)
                .replace("{issue}", "1")
                .replace("{id}", &id)
                + "?";
            for parameter in operation["parameters"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["in"] == "query" && it["required"] == true)
            {
                let name = parameter["name"].as_str().unwrap();
                let values = json!({ "repo": REPO, "q": "secret", "files": "a.rs", "system": "a.rs", "stage": "build", "metric": "seconds", "value": "1" });
                path += &format!("{name}={}&", values[name].as_str().unwrap());
            }
            routes.push((method.to_uppercase(), path));
        }
    }
    routes
}

#[test]
fn a_token_for_one_workspace_reads_and_writes_nothing_of_another_on_any_route() {
    let (shell, _server, client) = guarded();
    let secrets = [
        item("1", json!({ "title": "SECRET" })),
        outcome("1", "SECRET", "failure", json!({ "files": ["SECRET/a.rs"] })),
        finding("f", "high", json!({ "title": "SECRET", "issueId": "1", "filePath": "a.rs" })),
        sighting("SECRET", json!({})),
        metric(31337.0),
        outcome("1", "SECRET", "success", json!({})),
        retrospective("1", json!({ "summary": "SECRET" })),
        json!({ "type": "calibration", "calibrationId": "SECRET" }),
        json!({ "type": "stage_result", "repo": REPO, "issueId": "1", "stage": "build", "result": "failure", "model": "SECRET", "error": "SECRET" }),
        json!({ "type": "template", "name": "SECRET", "pipeline": { "stages": [{ "id": "build" }] } }),
        json!({ "type": "architecture", "repo": REPO, "summary": "SECRET", "layers": [{ "name": "all", "paths": ["src"] }] }),
        with(closed("1"), json!({ "repo": "SECRET/repo" })),
        json!({ "type": "SECRET" }),
    ];
    for workspace in ["default", "SECRET"] {
        shell.ingest(&secrets.clone().map(|event| with(event, json!({ "workspace": workspace }))));
    }
    let (tenant, lead, journal) =
        (client.bearing("t"), basic(&client, "lead:pass:word"), shell.text("log --json"));
    let leaks = |text: &str| text.to_uppercase().contains("SECRET") || text.contains("31337");
    let mut telling = 0;
    for (method, path) in routes(&tenant).iter().filter(|(_, path)| !path.contains("openapi")) {
        assert_has(&client.failure(&format!("{method} {path}"), "{}"), "401 AUTH_REQUIRED");
        for workspace in ["default", "SECRET", "%20SECRET"] {
            assert_has(
                &tenant.failure(&format!("{method} {path}workspace={workspace}"), "{}"),
                "403 FORBIDDEN",
            );
        }
        if !path.contains("stream") {
            assert!(!leaks(&tenant.text(method, path, "").1), "{path}");
            telling += usize::from(method == "GET" && leaks(&lead.text(method, path, "").1));
        }
    }
    assert!(telling >= 33, "only {telling} routes had anything to leak");
    for stranger in [&tenant, &client] {
        assert!(!leaks(&stranger.text("GET", "/prometheus", "").1));
    }
    assert!(leaks(&lead.text("GET", "/prometheus", "").1));

    let elsewhere = json!({ "workspace": "SECRET" });
    assert_eq!(
        tenant.text("POST", "/api/events", &item("2", elsewhere.clone()).to_string()).0,
        422
    );
    assert_has(
        &tenant.failure(
            "POST /api/issues",
            json!({ "repo": REPO, "issueId": "2", "title": "x", "WORKSPACE": "SECRET" }),
        ),
        "400 INVALID_BODY",
    );
    assert_has(
        &tenant.failure(
            "POST /api/decide",
            with(crate::decisions::request("repair_action", json!({}), &[]), elsewhere),
        ),
        "403 FORBIDDEN",
    );
    let now = shell.text("log --json");
    let added = now.strip_prefix(&journal).expect("the journal only grows");
    assert!(added.lines().all(|it| it.contains(r#""workspace":"own""#)), "{added}");

    tenant.post("/api/events", finding("own", "high", json!({})));
    assert_eq!(tenant.signals("/api/signals/stream?after=0").next().unwrap().1["workspace"], "own");
}

#[test]
fn each_role_may_do_only_its_own_and_an_approval_is_signed_with_its_name() {
    let (_shell, _server, client) = guarded();
    let (viewer, agent) = (client.bearing("v"), client.bearing("a"));
    for (method, path) in
        routes(&viewer).iter().filter(|(method, path)| method == "POST" && !path.contains("decide"))
    {
        assert_has(
            &viewer.failure(&format!("{method} {path}"), "{}"),
            "403 FORBIDDEN: this needs the role",
        );
    }
    assert_has(&viewer.failure("POST /api/decide?record=true", "{}"), "403 FORBIDDEN");

    agent.post("/api/events", sighting("Fact", json!({})));
    let approve = format!("/api/intelligence/{}/approve", invariant_id("Fact"));
    assert_has(&agent.failure(&format!("POST {approve}"), ""), "needs the role write");
    assert_eq!(
        agent
            .text(
                "POST",
                "/api/events",
                &crate::support::events::item_status("Fact", "approved", json!({})).to_string()
            )
            .0,
        422
    );
    assert_eq!(
        basic(&client, "lead:pass:word").post(&approve, json!({ "approvedBy": "someone else" }))["approvedBy"],
        "lead"
    );
}

#[test]
fn only_the_right_secret_gets_in_and_the_probes_need_none() {
    let (_shell, _server, client) = guarded();
    for wrong in [
        client.bearing("x"),
        client.bearing("pass:word"),
        basic(&client, "other:pass:word"),
        basic(&client, "lead:"),
        client.with("Authorization", "Basic !"),
    ] {
        assert_has(&wrong.failure("GET /api/me", ""), "401 AUTH_FAILED");
    }
    assert_eq!(basic(&client, "anyone:v").get("/api/me")["name"], "viewer");
    assert_has(
        client.call("GET", "/", b"").headers()["www-authenticate"].to_str().unwrap(),
        "Basic realm=",
    );
    assert_eq!(
        ["/health", "/ready", "/prometheus"].map(|path| client.text("GET", path, "").0),
        [200; 3]
    );
}

#[test]
fn it_does_not_start_open_beyond_loopback_or_with_a_secret_missing() {
    let shell = Shell::new();
    shell.write("portent.toml", CONFIG);
    shell.write("neither.toml", "server.access = [{ name = 'a' }]");
    for (flags, fault) in [
        ("--listen 0.0.0.0:0", "set PORTENT_TOKEN"),
        ("--config portent.toml", "secret of \"viewer\" is not set"),
        ("--config neither.toml", "needs either"),
    ] {
        let ran = shell.run(&format!("serve {flags}"));
        assert_eq!(ran.status, 2);
        assert_has(&ran.stderr, fault);
    }
}

#[test]
fn another_origin_and_a_rebound_name_are_refused() {
    let shell = Shell::new();
    let (_server, url) = shell.serve();
    let client = Client::new(&url);
    for (name, value) in [
        ("Origin", "http://page.test"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "same-site"),
        ("Host", "page.test:7878"),
    ] {
        assert_has(&client.with(name, value).failure("GET /api/issues", ""), "403 CROSS_ORIGIN");
    }
    assert_eq!(client.with("Origin", &url).get("/api/me")["name"], Value::Null);
}

#[test]
fn past_its_rate_a_caller_is_told_how_long_to_wait_and_the_probes_still_answer() {
    let shell = Shell::new().with_variable("PORTENT_CONFIG", "portent.toml");
    shell.write("portent.toml", "server.requests_per_minute = 1");
    let (_server, url) = shell.serve();
    let client = Client::new(&url);
    let limited =
        (0..5).map(|_| client.call("GET", "/api/me", b"")).find(|it| it.status() == 429).unwrap();
    assert_eq!(limited.headers()["retry-after"], "60");
    client.get("/health");
}
