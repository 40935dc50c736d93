//! A mock of a model's HTTP API, for the faults that a real one cannot be made to show.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use portent::events::{PeslAnswer, SelAnswer};
use serde_json::{Value, json};

use super::events::with;

#[derive(Clone)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub at: Instant,
    /// How many calls came before it.
    pub number: usize,
}

impl Call {
    pub fn is_sel(&self) -> bool {
        self.body.to_string().contains("initialComplexityHints\\\":{\\\"type")
    }

    /// An answer that raises no concern, for whichever layer is asked.
    pub fn calm_answer(&self) -> Value {
        if self.is_sel() { sel_answer(json!({})) } else { pesl_answer(json!({})) }
    }
}

pub fn sel_answer(more: Value) -> Value {
    with(json!(SelAnswer { intent: "Mend the total.".into(), ..SelAnswer::default() }), more)
}

pub fn pesl_answer(more: Value) -> Value {
    with(json!(PeslAnswer::default()), more)
}

/// A chat completion of 1,000 tokens in and 100 out.
pub fn completion(content: impl ToString, finish_reason: &str) -> Response {
    let choice =
        json!({ "message": { "content": content.to_string() }, "finish_reason": finish_reason });
    Json(json!({ "model": "mock", "choices": [choice], "usage": { "prompt_tokens": 1000, "completion_tokens": 100 } })).into_response()
}

pub fn error(status: u16, headers: &[(&'static str, &str)], message: &str) -> Response {
    let mut response =
        (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": { "message": message } })))
            .into_response();
    for (name, value) in headers {
        response.headers_mut().insert(*name, value.parse().unwrap());
    }
    response
}

type Script = dyn Fn(&Call) -> Response + Send + Sync;

#[derive(Clone)]
pub struct MockModel {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    script: Arc<Script>,
}

impl MockModel {
    pub fn start(script: impl Fn(&Call) -> Response + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let model = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            calls: Arc::default(),
            script: Arc::new(script),
        };
        let routes = Router::new().fallback(answer).with_state(model.clone());
        let serve =
            async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await };
        std::thread::spawn(|| tokio::runtime::Runtime::new()?.block_on(serve));
        model
    }

    pub fn calm() -> Self {
        Self::start(|call| completion(call.calm_answer(), "stop"))
    }

    /// It takes each call and never answers.
    pub fn silent() -> Self {
        Self::start(|_| {
            loop {
                std::thread::sleep(Duration::from_secs(60));
            }
        })
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// A config file that uses it. `keys` go in `[intelligence]`.
    pub fn config(&self, keys: &str) -> String {
        format!(
            "[intelligence]\n{keys}\n[intelligence.provider]\nkind = 'openai-compatible'\nmodel = 'small'\nbase_url = '{}'\n",
            self.url
        )
    }
}

async fn answer(
    State(model): State<MockModel>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let call = {
        let mut calls = model.calls.lock().unwrap();
        let call = Call {
            path: uri.path().into(),
            headers,
            body,
            at: Instant::now(),
            number: calls.len(),
        };
        calls.push(call.clone());
        call
    };
    tokio::task::spawn_blocking(move || (model.script)(&call)).await.unwrap()
}
