//! Calls a real server.

use std::io::{BufRead, BufReader};

use serde_json::Value;
use ureq::http::{Request, Response};

#[derive(Clone)]
pub struct Client {
    url: String,
    headers: Vec<(String, String)>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { url: url.to_owned(), headers: Vec::new() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    pub fn call(&self, method: &str, path: &str, body: &[u8]) -> Response<ureq::Body> {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        if method == "GET" {
            agent.run(request.body(()).unwrap())
        } else {
            agent.run(request.body(body).unwrap())
        }
        .unwrap()
    }

    pub fn text(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let mut response = self.call(method, path, body.as_bytes());
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    fn succeeding(&self, method: &str, path: &str, body: &str) -> Value {
        let (status, text) = self.text(method, path, body);
        assert_eq!(status, 200, "{path}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.succeeding("GET", path, "")
    }

    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Value {
        self.succeeding("POST", path, &body.to_string())
    }

    /// The status, the code and the message, for a route like `GET /health`.
    pub fn failure(&self, route: &str, body: impl ToString) -> String {
        let (method, path) = route.split_once(' ').unwrap();
        let (status, text) = self.text(method, path, &body.to_string());
        let failure: Value = serde_json::from_str(&text).unwrap();
        format!(
            "{status} {}: {}",
            failure["code"].as_str().unwrap_or("-"),
            failure["error"].as_str().unwrap_or("-")
        )
    }

    /// The id and the data of each event named `signal`.
    pub fn signals(&self, path: &str) -> impl Iterator<Item = (String, Value)> + use<> {
        let response = self.call("GET", path, b"");
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let mut lines =
            BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok);
        std::iter::from_fn(move || {
            lines.find(|line| line == "event: signal")?;
            let id = lines.next()?.strip_prefix("id: ")?.to_owned();
            Some((id, serde_json::from_str(lines.next()?.strip_prefix("data: ")?).ok()?))
        })
    }
}
