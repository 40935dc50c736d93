//! The HTTP service, and the way in for other commands while it holds the data directory.

mod api;
mod decide;
mod remote;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use tokio::signal::unix::{SignalKind, signal};

pub use remote::RemoteLog;

use crate::adapters;
use crate::events::settings::Settings;
use crate::runtime::data_dir::{DataDir, ServerAddress};
use crate::runtime::{self, Log, random_id};

const BODY_BYTES: usize = 32 << 20;
const WATCH_INTERVAL: Duration = Duration::from_millis(200);
/// How long requests under way may take to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

/// What the routes share.
pub struct Service {
    log: Arc<dyn Log>,
    /// The settings for new workspaces.
    seed: Option<Settings>,
    adapters: adapters::Config,
    /// The bearer token that the API demands, if any.
    api_token: Option<String>,
    /// Known only to those who can read the data directory.
    remote_token: String,
    started: Instant,
}

impl Service {
    pub fn new(
        log: Arc<dyn Log>,
        seed: Option<Settings>,
        adapters: adapters::Config,
        api_token: Option<String>,
    ) -> Self {
        Self { log, seed, adapters, api_token, remote_token: random_id(), started: Instant::now() }
    }

    /// Serves until SIGINT or SIGTERM, or until `watch` fails.
    pub fn run(
        self,
        listener: TcpListener,
        directory: &DataDir,
        watch: impl Fn() -> runtime::Result<()>,
    ) -> anyhow::Result<()> {
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let announcement = ServerAddress {
            url: format!("http://{}", reachable(address)),
            token: self.remote_token.clone(),
        };
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(async {
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
            let server = axum::serve(tokio::net::TcpListener::from_std(listener)?, self.routes());
            let server = tokio::spawn(
                server.with_graceful_shutdown(async { stopped.await.unwrap_or(()) }).into_future(),
            );
            directory.announce_server(&announcement)?;
            tracing::info!("listening on http://{address}");

            let mut ticks = tokio::time::interval(WATCH_INTERVAL);
            loop {
                tokio::select! {
                    _ = interrupt.recv() => break,
                    _ = terminate.recv() => break,
                    _ = ticks.tick() => watch()?,
                }
            }
            tracing::info!("stopping");
            drop(stop);
            match tokio::time::timeout(GRACE, server).await {
                Ok(ended) => ended?.context("the server failed"),
                Err(_) => Ok(()),
            }
        });
        runtime.shutdown_timeout(GRACE);
        result
    }

    fn routes(self) -> Router {
        Router::new()
            .route("/health", get(api::health))
            .route("/api/events", post(api::post_events))
            .route("/api/decide", post(decide::post))
            .route(remote::PATH, post(remote::answer))
            .fallback(api::not_found)
            .method_not_allowed_fallback(api::method_not_allowed)
            .layer(DefaultBodyLimit::max(BODY_BYTES))
            .with_state(Arc::new(self))
    }
}

/// An address at which this machine can reach a listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
