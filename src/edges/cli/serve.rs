//! `serve`.

use std::net::{TcpListener, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, bail};

use super::target::{Context, Holder};
use super::{Usage, analysts};
use crate::edges::analysts::Analyst;
use crate::edges::analysts::desk::Desk;
use crate::edges::http::Service;
use crate::runtime::kafka::KafkaLog;
use crate::runtime::{self, EmbeddedLog, Log};

const DESK_PAUSE: Duration = Duration::from_millis(500);

pub fn run(context: &Context, listen: &str) -> Result<ExitCode> {
    let token = std::env::var("PORTENT_TOKEN")
        .ok()
        .map(|it| it.trim().to_owned())
        .filter(|it| !it.is_empty());
    let cannot_listen =
        |cause| Usage(format!("cannot listen on {listen}: {cause}; --listen takes HOST:PORT"));
    let addresses: Vec<_> = listen.to_socket_addrs().map_err(cannot_listen)?.collect();
    if token.is_none() && !addresses.iter().all(|address| address.ip().is_loopback()) {
        bail!(Usage(format!(
            "anyone who can reach {listen} could post events; set PORTENT_TOKEN to a bearer token"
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
    let service = |log| Service::new(log, seed.clone(), adapters.clone(), token);
    if let Some(cluster) = context.cluster()? {
        let log = Arc::new(KafkaLog::create(cluster.clone(), lock, storage)?);
        log.serve(seed.clone(), adapters.clone());
        let _desk = Background::desk(log.clone(), None);
        // Not joined, since a call to a model can outlast any reasonable stop.
        let group = analyst
            .map(|analyst| thread::spawn(move || analysts::answer_on_kafka(&cluster, &analyst)));
        let watch = || match &group {
            Some(group) if group.is_finished() => {
                Err(runtime::Error::Halted("the analyst has stopped".into()))
            }
            _ => log.check_workers(),
        };
        service(log.clone()).run(listener, &directory, watch)?;
    } else {
        let log = Arc::new(EmbeddedLog::open(lock, storage)?);
        let _desk = Background::desk(log.clone(), analyst);
        service(log).run(listener, &directory, || Ok(()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A thread that is stopped and joined when this is dropped.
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
            // A panic in it has been printed already.
            let _ = thread.join();
        }
    }
}
