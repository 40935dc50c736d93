//! Finds the log that a command is about: in a data directory, on Kafka, or behind a server.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::args::Global;
use super::{Usage, config, terminal};
use crate::edges::analysts::Analyst;
use crate::edges::embeddings::Embedder;
use crate::edges::http::RemoteLog;
use crate::events::DEFAULT_WORKSPACE;
use crate::processors::query::Query;
use crate::runtime::config::Config;
use crate::runtime::data_dir::{DataDir, Lock};
use crate::runtime::kafka::{Cluster, KafkaLog};
use crate::runtime::{EmbeddedLog, Log, Rows};
use crate::text::shorten;

const RETRY_INTERVAL: Duration = Duration::from_millis(25);
const SERVER_PATIENCE: Duration = Duration::from_secs(60);
const QUIET_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Context {
    pub global: Global,
    pub config: Config,
    cluster: OnceLock<Arc<Cluster>>,
    /// A replay, which is read in place of the live log once it is set.
    pub replayed: OnceLock<Arc<dyn Log>>,
}

/// Who has a data directory.
pub enum Holder {
    ThisProcess(Lock),
    Server(RemoteLog),
}

impl Holder {
    /// The lock, for work that a server cannot do on this process's behalf.
    pub fn alone(self) -> Result<Lock> {
        match self {
            Self::ThisProcess(lock) => Ok(lock),
            Self::Server(server) => bail!(server.must_stop()),
        }
    }
}

impl Context {
    pub fn new(mut global: Global) -> Result<Self> {
        // An empty variable in the environment means unset.
        global.brokers.take_if(|it| it.trim().is_empty());
        global.workspace =
            global.workspace.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let config = global.config.as_deref().map(config::load).transpose()?.unwrap_or_default();
        // Earlier releases left it open to every user, and not every command takes its lock.
        let directory = DataDir::new(&global.data_dir);
        if Cluster::has_used(&global.data_dir) || directory.has_data().unwrap_or(false) {
            directory.make_private();
        }
        Ok(Self { global, config, cluster: OnceLock::new(), replayed: OnceLock::new() })
    }

    pub fn workspace(&self) -> &str {
        self.global.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE)
    }

    /// `None` in embedded mode.
    pub fn cluster(&self) -> Result<Option<Arc<Cluster>>> {
        if let (Some(brokers), None) = (&self.global.brokers, self.cluster.get()) {
            let cluster = Cluster::connect(brokers, &self.config.kafka)?;
            self.cluster.get_or_init(|| Arc::new(cluster));
        }
        Ok(self.cluster.get().cloned())
    }

    pub fn data_dir(&self) -> Result<DataDir> {
        let root = &self.global.data_dir;
        if let Some(cluster) = self.cluster()? {
            return Ok(cluster.data_dir(root));
        }
        let directory = DataDir::new(root);
        // Going on would start a second log that never reaches Kafka.
        if Cluster::has_used(root) && !directory.has_data()? {
            bail!(Usage(format!(
                "{} belongs to a log on Kafka; add --brokers, or name another --data-dir for an embedded log",
                root.display()
            )));
        }
        Ok(directory)
    }

    /// Takes the data directory or finds the server that has it, waiting for any other holder.
    pub fn holder(&self) -> Result<Holder> {
        let (holder, directory) = (self.holder_of_any_log()?, self.data_dir()?);
        if directory.is_restoring() {
            bail!(
                "a restore into {} has not finished, so part of the history is missing; run the same `portent restore` or `portent erase` again",
                directory.path().display()
            );
        }
        Ok(holder)
    }

    /// As [`holder`](Self::holder), even of a log that is half restored.
    pub fn holder_of_any_log(&self) -> Result<Holder> {
        let (directory, mut silent_since) = (self.data_dir()?, None);
        let mut speak_at = Some(Instant::now() + QUIET_WAIT);
        loop {
            if let Some(lock) = directory.try_lock()? {
                return Ok(Holder::ThisProcess(lock));
            }
            if let Some(address) = directory.server()? {
                if let Some(server) = RemoteLog::connect(address.clone()) {
                    return Ok(Holder::Server(server));
                }
                if silent_since.get_or_insert_with(Instant::now).elapsed() > SERVER_PATIENCE {
                    bail!(
                        "the server at {} holds the data directory, and has not answered for a minute",
                        address.url
                    );
                }
            }
            if speak_at.take_if(|at| *at < Instant::now()).is_some() {
                terminal::note(&format!(
                    "Waiting for another portent command to finish with {}. Commands can share it through `portent serve`.",
                    directory.path().display()
                ));
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    /// The log, created if there is none.
    pub fn open_to_write(&self) -> Result<Box<dyn Log>> {
        self.open_held(self.holder()?)
    }

    /// As [`open_to_write`](Self::open_to_write), once it is known who has the directory.
    pub fn open_held(&self, holder: Holder) -> Result<Box<dyn Log>> {
        let storage = &self.config.storage;
        Ok(match (holder, self.cluster()?) {
            (Holder::Server(server), _) => Box::new(server),
            (Holder::ThisProcess(lock), Some(cluster)) => {
                Box::new(KafkaLog::create(cluster, lock, storage)?)
            }
            (Holder::ThisProcess(lock), None) => Box::new(EmbeddedLog::open(lock, storage)?),
        })
    }

    /// The log, if there is one. Reading an embedded log keeps no other command waiting.
    pub fn open_to_read(&self) -> Result<Option<Arc<dyn Log>>> {
        if let Some(replayed) = self.replayed.get() {
            return Ok(Some(replayed.clone()));
        }
        let (storage, cluster) = (&self.config.storage, self.cluster()?);
        if cluster.is_none() && !self.data_dir()?.has_data()? {
            return Ok(None);
        }
        Ok(Some(match (self.holder()?, cluster) {
            (Holder::Server(server), _) => Arc::new(server),
            (Holder::ThisProcess(lock), Some(cluster)) => {
                Arc::new(KafkaLog::open(cluster, lock, storage)?)
            }
            (Holder::ThisProcess(lock), None) => {
                Arc::new(EmbeddedLog::open_snapshot(lock, storage)?)
            }
        }))
    }

    /// As [`open_to_read`](Self::open_to_read), for a command that has nothing to say without data.
    pub fn open_existing(&self) -> Result<Arc<dyn Log>> {
        Ok(self.open_to_read()?.ok_or_else(|| Usage(self.no_data()))?)
    }

    /// As [`open_to_read`](Self::open_to_read), with an empty log in place of none.
    pub fn open_or_empty(&self) -> Result<Arc<dyn Log>> {
        self.open_to_read()?
            .map_or_else(|| Ok(Arc::new(EmbeddedLog::scratch(&self.config.storage)?) as _), Ok)
    }

    /// The analyst that the config file describes, if any.
    pub fn analyst(&self) -> Result<Option<Analyst>, Usage> {
        let file = self.global.config.clone().unwrap_or_default();
        Analyst::from_config(&self.config, &self.global.data_dir)
            .map_err(|fault| Usage(format!("{}: {fault}", file.display())))
    }

    /// The embedder that the config file describes, if any.
    pub fn embedder(&self) -> Result<Option<Arc<Embedder>>, Usage> {
        Ok(Embedder::from_config(&self.config.intelligence).map_err(Usage)?.map(Arc::new))
    }

    /// The rows of a query, or none if there is no log.
    pub fn rows<T: DeserializeOwned>(&self, query: &impl Query) -> Result<Vec<T>> {
        Ok(self
            .open_to_read()?
            .map(|log| log.rows(&query.of(self.workspace())))
            .transpose()?
            .unwrap_or_default())
    }

    /// The repository that is `given`, or else the only one that has rows in the query `Q`, which are its `what`.
    pub fn repo<Q: Query>(&self, given: Option<String>, what: &str) -> Result<String> {
        if let Some(repo) = given {
            return Ok(repo);
        }
        let rows = self.rows::<Value>(&Q::default())?;
        let repos: BTreeSet<_> = rows.iter().filter_map(|row| row["repo"].as_str()).collect();
        match Vec::from_iter(repos)[..] {
            [only] => Ok(only.to_owned()),
            [] => bail!(Usage(format!("the workspace {:?} has no {what} yet", self.workspace(),))),
            ref several => bail!(Usage(format!(
                "say which repository with --repo: {}",
                shorten(&several.join(", "), 300)
            ))),
        }
    }

    pub fn no_data(&self) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        let mut above = here.ancestors().skip(1).map(|it| it.join(&self.global.data_dir));
        if let Some(found) = above.find(|it| self.global.data_dir.is_relative() && it.is_dir()) {
            return format!(
                "There is no data here. Go up to {}, or name it with --data-dir.",
                found.display()
            );
        }
        format!(
            "There is no data in {} yet. Start with `portent init` in a checkout, or `portent ingest FILE`.",
            self.global.data_dir.display()
        )
    }
}
