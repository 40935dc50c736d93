//! `serve`.

use std::net::{TcpListener, ToSocketAddrs};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::Usage;
use super::target::{Context, Holder};
use crate::edges::http::Service;
use crate::runtime::EmbeddedLog;
use crate::runtime::kafka::KafkaLog;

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
    if let Some(cluster) = context.cluster()? {
        let log = Arc::new(KafkaLog::create(cluster, lock, storage)?);
        log.serve(seed.clone());
        Service::new(log.clone(), seed, token).run(listener, &directory, || log.check_workers())?;
    } else {
        let log = Arc::new(EmbeddedLog::open(lock, storage)?);
        Service::new(log, seed, token).run(listener, &directory, || Ok(()))?;
    }
    Ok(ExitCode::SUCCESS)
}
