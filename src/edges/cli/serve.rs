//! `serve`.

use std::collections::HashMap;
use std::net::{TcpListener, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::Value;

use super::args::Serve;
use super::target::{Context, Holder};
use super::{Usage, analysts};
use crate::edges::analysts::Analyst;
use crate::edges::analysts::desk::Desk;
use crate::edges::api::Api;
use crate::edges::embeddings::{BATCH, Embedder};
use crate::edges::http::{Credentials, HttpPeers, Service, reachable};
use crate::processors::query::{Filter, Query, View};
use crate::runtime::kafka::{KafkaLog, Serving};
use crate::runtime::{self, EmbeddedLog, Log, Rows};

const DESK_PAUSE: Duration = Duration::from_millis(500);
const EMBEDDING_PAUSE: Duration = Duration::from_secs(5);

pub fn run(context: &Context, Serve { listen, instance, advertise }: Serve) -> Result<ExitCode> {
    let credentials = Credentials::from_config(&context.config.server).map_err(Usage)?;
    let cannot_listen =
        |cause| Usage(format!("cannot listen on {listen}: {cause}; --listen takes HOST:PORT"));
    let addresses: Vec<_> = listen.to_socket_addrs().map_err(cannot_listen)?.collect();
    if credentials.are_absent() && !addresses.iter().all(|address| address.ip().is_loopback()) {
        bail!(Usage(format!(
            "anyone who can reach {listen} could read and write; set PORTENT_TOKEN to a token, or add [[server.access]] to the config file"
        )));
    }

    let directory = context.data_dir()?;
    let lock = match context.holder()? {
        Holder::ThisProcess(lock) => lock,
        Holder::Server(server) => bail!(Usage(format!(
            "the server at {} holds {} already; stop it, or give this one another --data-dir",
            server.url(),
            directory.path().display()
        ))),
    };
    let listener = TcpListener::bind(&*addresses).map_err(cannot_listen)?;
    let (storage, seed) = (&context.config.storage, context.config.settings.clone());
    let (adapters, analyst) = (&context.config.adapters, context.analyst()?.map(Arc::new));
    let embedder = context.embedder()?;
    let reviewer = analyst.clone();
    let service = |log| {
        let mut api = Api::new(log, context.config.clone(), embedder.clone());
        api.analyst = reviewer;
        Service::new(api, credentials)
    };
    if let Some(cluster) = context.cluster()? {
        let log = Arc::new(KafkaLog::create(cluster.clone(), lock, storage)?);
        let url = advertise.unwrap_or(format!("http://{}", reachable(listener.local_addr()?)));
        let peers = HttpPeers::from_environment()
            .map(|it| (url.trim_end_matches('/').to_owned(), Box::new(it) as _));
        log.serve(Serving { seed, adapters: adapters.clone(), instance, peers });
        let _desk = Background::desk(log.clone(), None);
        embed_in_background(&log, embedder.clone());
        // Not joined, since a call to a model can outlast any reasonable stop.
        let group = analyst
            .map(|analyst| thread::spawn(move || analysts::answer_on_kafka(&cluster, &analyst)));
        let watch = || match &group {
            Some(group) if group.is_finished() => {
                Err(runtime::Error::Halted("the analyst has stopped".into()))
            }
            _ => log.check_workers(),
        };
        let ended = service(log.clone()).run(listener, &directory, watch);
        log.stop();
        ended?;
    } else {
        let log = Arc::new(EmbeddedLog::open(lock, storage)?);
        let _desk = Background::desk(log.clone(), analyst);
        embed_in_background(&log, embedder.clone());
        service(log).run(listener, &directory, || Ok(()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Gives new items their vectors. It is not joined, since a call to a model can outlast any reasonable stop.
fn embed_in_background(log: &Arc<impl Log + 'static>, embedder: Option<Arc<Embedder>>) {
    let (log, Some(embedder)) = (Arc::downgrade(log), embedder) else {
        return;
    };
    // By workspace, how many events it had when it last lacked no vector.
    let mut done_at = HashMap::new();
    let mut round = move |log: &dyn Log| -> Result<()> {
        for row in log.rows::<Value>(&Query {
            workspace: String::new(),
            view: View::Workspaces,
            filter: Filter::default(),
        })? {
            let workspace = super::feed::text(&row["workspace"]);
            if done_at.get(&workspace) != Some(&row["events"]) {
                if let Some(fault) = embedder.backfill(log, &workspace, BATCH, usize::MAX)?.fault {
                    bail!(fault);
                }
                done_at.insert(workspace, row["events"].clone());
            }
        }
        Ok(())
    };
    thread::spawn(move || {
        while let Some(ended) = log.upgrade().map(|log| round(&*log)) {
            let failed = ended
                .inspect_err(|error| tracing::warn!("some items have no vector yet: {error}"))
                .is_err();
            thread::sleep(EMBEDDING_PAUSE * if failed { 12 } else { 1 });
        }
    });
}

/// A thread that is stopped when this is dropped.
struct Background(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Background {
    fn desk(log: Arc<dyn Log>, analyst: Option<Arc<Analyst>>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let (mut desk, mut pause) = (Desk::new(analyst), Duration::ZERO);
            while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                let turn = desk
                    .turn(&*log)
                    .inspect_err(|error| tracing::warn!("an analysis will be sent again: {error}"));
                pause = if matches!(turn, Ok(Some(_))) { Duration::ZERO } else { DESK_PAUSE };
            }
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // It may be waiting for a broker that is gone.
            let deadline = Instant::now() + 2 * DESK_PAUSE;
            while !thread.is_finished() && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(5));
            }
        }
    }
}
