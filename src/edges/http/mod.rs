//! The HTTP service, and the way in for other commands while it holds the data directory.

mod access;
mod browsers;
mod connections;
mod dashboard;
mod exports;
mod ingest;
mod metrics;
mod monitoring;
mod openapi;
mod remote;
mod routes;
mod stream;
mod webhooks;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

pub use remote::{HttpPeers, RemoteLog};

use super::api::Api;
use crate::runtime::data_dir::{DataDir, ServerAddress};
use crate::runtime::server::Server;
use crate::runtime::{self, random_id};
use access::{Keys, RateLimit};
use connections::Limits;
use webhooks::Secrets;

const WATCH_INTERVAL: Duration = Duration::from_millis(200);
/// How long requests under way may take to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

/// The secrets that a config file and the environment give the server.
pub struct Credentials(Keys, Secrets);

impl Credentials {
    pub fn from_config(config: &Server) -> Result<Self, String> {
        Ok(Self(Keys::from_config(config)?, Secrets::from_config(config)?))
    }

    /// Whether anyone who can reach the server may use it.
    pub fn are_absent(&self) -> bool {
        self.0.is_open()
    }
}

/// What the routes share.
pub struct Service {
    api: Api,
    keys: Keys,
    secrets: Secrets,
    rate_limit: RateLimit,
    meters: metrics::Meters,
    streams: Arc<Semaphore>,
    /// Known only to those who can read the data directory.
    remote_token: String,
    started: Instant,
    is_stopping: AtomicBool,
}

impl Service {
    pub fn new(api: Api, Credentials(keys, secrets): Credentials) -> Self {
        Self {
            rate_limit: RateLimit::new(api.config.server.requests_per_minute),
            api,
            keys,
            secrets,
            meters: Default::default(),
            streams: Semaphore::new(Limits::default().streams()).into(),
            remote_token: random_id(),
            started: Instant::now(),
            is_stopping: false.into(),
        }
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
            let (listener, service) =
                (tokio::net::TcpListener::from_std(listener)?, Arc::new(self));
            let router = routes::router(service.clone());
            let server =
                tokio::spawn(connections::serve(listener, router, Limits::default(), stopped));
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
            service.is_stopping.store(true, Ordering::Relaxed);
            drop(stop);
            match tokio::time::timeout(GRACE, server).await {
                Ok(ended) => ended.context("the server failed"),
                Err(_) => Ok(()),
            }
        });
        runtime.shutdown_timeout(GRACE);
        result
    }
}

/// An address at which this machine can reach a listener.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
