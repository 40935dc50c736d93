//! A mock of the two schema registry routes that Portent uses.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Contents {
    /// Subjects and schemas. An id is an index plus one.
    pub schemas: Vec<(String, String)>,
    pub is_down: bool,
    pub requests_while_down: u32,
}

#[derive(Clone)]
pub struct MockRegistry {
    pub url: String,
    pub contents: Arc<Mutex<Contents>>,
}

type Answer = (StatusCode, Json<Value>);

impl MockRegistry {
    fn outage(&self) -> Option<Answer> {
        let mut contents = self.contents.lock().unwrap();
        contents.is_down.then(|| {
            contents.requests_while_down += 1;
            let body = json!({ "error_code": 50001, "message": "Store error" });
            (StatusCode::INTERNAL_SERVER_ERROR, Json(body))
        })
    }

    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let registry = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            contents: Arc::default(),
        };
        let routes = Router::new()
            .route("/schemas/ids/{id}", get(fetch))
            .route("/subjects/{subject}/versions", post(register))
            .with_state(registry.clone());
        let serve =
            async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await };
        std::thread::spawn(|| tokio::runtime::Runtime::new()?.block_on(serve));
        registry
    }

    pub fn add(&self, subject: &str, schema: &str) -> u32 {
        let schemas = &mut self.contents.lock().unwrap().schemas;
        schemas.push((subject.to_owned(), schema.to_owned()));
        schemas.len() as u32
    }
}

async fn fetch(State(registry): State<MockRegistry>, Path(id): Path<usize>) -> Answer {
    if let Some(outage) = registry.outage() {
        return outage;
    }
    let contents = registry.contents.lock().unwrap();
    match contents.schemas.get(id - 1) {
        Some((_, schema)) => (StatusCode::OK, Json(json!({ "schema": schema }))),
        None => (
            StatusCode::NOT_FOUND,
            Json(json!({ "error_code": 40403, "message": "Schema not found" })),
        ),
    }
}

async fn register(
    State(registry): State<MockRegistry>,
    Path(subject): Path<String>,
    Json(body): Json<Value>,
) -> Answer {
    if let Some(outage) = registry.outage() {
        return outage;
    }
    (
        StatusCode::OK,
        Json(json!({ "id": registry.add(&subject, body["schema"].as_str().unwrap()) })),
    )
}
