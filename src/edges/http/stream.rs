//! Concern signals as server-sent events. A signal's id is its number in the workspace, which is the
//! same on every server and after every restart.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::Service;
use super::routes::{Incoming, Route};
use crate::edges::api::parameters::{AFTER, ISSUE, NAME, REPO, SEVERITY};
use crate::edges::api::{Failure, Signature, shape};
use crate::events::json;
use crate::processors::NewSignals;
use crate::processors::query::{EncodedQuery, GetNewSignals, Query};
use crate::runtime::Rows;
use crate::runtime::server::Role;

const PAUSE: Duration = Duration::from_millis(250);

pub fn routes() -> Vec<Route> {
    let signature = Signature {
        name: "stream_signals",
        route: "GET /api/signals/stream",
        summary: "Concern signals as server-sent events named `signal`, in order. An event named `changed` says that the workspace has had more events. Reconnecting with Last-Event-ID misses none and repeats none.",
        role: Some(Role::Read),
        parameters: vec![REPO, ISSUE, NAME, SEVERITY, AFTER],
        answer: shape::<String>(),
    };
    vec![Route { content_type: "text/event-stream", ..Route::new(signature, open) }]
}

fn look(service: &Service, query: &EncodedQuery) -> Result<NewSignals, Failure> {
    Ok(service.api.log.rows(query)?.remove(0))
}

fn open(service: &Arc<Service>, incoming: &Incoming) -> Result<Response, Failure> {
    let mut query: GetNewSignals = incoming.arguments.query()?;
    if let Some(last) = incoming.headers.get("last-event-id").filter(|it| !it.is_empty()) {
        let number = last.to_str().ok().and_then(|it| it.trim().parse().ok());
        query.0.after = Some(number.ok_or_else(|| {
            Failure::parameter("Last-Event-ID must be the id of an event of this stream")
        })?);
    }
    let place = service.streams.clone().try_acquire_owned().map_err(|_| {
        Failure::new(
            429,
            "RATE_LIMITED",
            format!("{} streams are open already", super::Limits::default().streams()),
        )
    })?;
    // Read before the answer starts, so that whatever the caller sends next is new to the stream.
    let first = look(service, &query.of(&incoming.workspace))?;
    let (sender, receiver) = mpsc::channel(16);
    let (service, workspace) = (service.clone(), incoming.workspace.clone());
    tokio::spawn(async move {
        follow(service, workspace, query, first, sender).await;
        drop(place);
    });
    Ok(Sse::new(ReceiverStream::new(receiver)).keep_alive(KeepAlive::default()).into_response())
}

/// It ends when the reader goes, the server stops or the log fails. A reader then reconnects.
async fn follow(
    service: Arc<Service>,
    workspace: String,
    mut query: GetNewSignals,
    mut news: NewSignals,
    sender: mpsc::Sender<Result<Event, Infallible>>,
) -> Option<()> {
    let mut events = None;
    while !sender.is_closed() && !service.is_stopping.load(Ordering::Relaxed) {
        for signal in &news.signals {
            sender
                .send(Ok(Event::default()
                    .event("signal")
                    .id(signal.number.to_string())
                    .data(json::line(signal))))
                .await
                .ok()?;
        }
        if news.read == news.latest {
            if events.replace(news.events) != Some(news.events) {
                let changed = Event::default()
                    .event("changed")
                    .id(news.read.to_string())
                    .data(format!("{{\"events\":{}}}", news.events));
                sender.send(Ok(changed)).await.ok()?;
            }
            tokio::time::sleep(PAUSE).await;
        }
        query.0.after = Some(news.read);
        let (service, query) = (service.clone(), query.of(&workspace));
        news = tokio::task::spawn_blocking(move || look(&service, &query)).await.ok()?.ok()?;
    }
    None
}
