//! One server of the suite, with its own link to the broker and, where it can be had, its own disk.

use std::fs;
use std::path::{Path, PathBuf};

use portent::processors::PROJECTION_VERSION;

use crate::support::broker::Namespace;
use crate::support::command::{Background, Shell};
use crate::support::disk::SmallDisk;
use crate::support::eventually;

pub struct Instance {
    pub process: Option<Background>,
    /// Its data directory, if that could be given a file system of its own.
    pub disk: Option<SmallDisk>,
    pub shell: Shell,
}

impl Instance {
    pub fn new(kafka: &Namespace, name: &str, relay_port: u16) -> Self {
        let shell =
            kafka.shell().with_variable("PORTENT_BROKERS", &format!("127.0.0.1:{relay_port}"));
        let shell = shell
            .with_variable("PORTENT_INSTANCE", name)
            .with_variable("PORTENT_PEER_TOKEN", "shared");
        Self { process: None, disk: SmallDisk::mount(shell.path(".portent"), 400), shell }
    }

    pub fn start(&mut self) {
        self.process = None;
        let log = self.shell.read("earlier.log") + &self.shell.read("serve.log");
        self.shell.write("earlier.log", log);
        self.process = Some(self.shell.spawn("serve --listen 127.0.0.1:0", "serve.log"));
        eventually("a server to start or end", || {
            (self.url().is_some() || !self.is_running()).then_some(())
        });
    }

    pub fn url(&self) -> Option<String> {
        Some(
            self.shell
                .read("serve.log")
                .split_once("listening on ")?
                .1
                .split_once('\n')?
                .0
                .to_owned(),
        )
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|it| it.0.try_wait().unwrap().is_none())
    }

    pub fn id(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    pub fn copies(&self) -> PathBuf {
        self.shell.path(".portent/kafka")
    }

    /// The files of its stores, in order.
    pub fn files(&self) -> Vec<PathBuf> {
        let listed =
            |it: &Path| Vec::from_iter(fs::read_dir(it).unwrap().map(|it| it.unwrap().path()));
        let stores =
            listed(&self.copies())[0].join(format!("projections/version-{PROJECTION_VERSION}"));
        let stores = if stores.exists() { listed(&stores) } else { Vec::new() };
        let mut files = Vec::from_iter(stores.iter().flat_map(|it| listed(it)));
        files.sort();
        files
    }
}
