//! One server of the suite, with its own links to the brokers and, where it can be had, its own disk.

use std::fs;
use std::path::{Path, PathBuf};

use super::site::{Build, Site};
use crate::support::broker::Namespace;
use crate::support::command::{Background, Shell};
use crate::support::disk::SmallDisk;
use crate::support::eventually;

pub struct Instance {
    pub name: String,
    pub process: Option<Background>,
    /// Its data directory, if that could be given a file system of its own.
    pub disk: Option<SmallDisk>,
    pub shell: Shell,
}

impl Instance {
    pub fn new(site: &Site, kafka: &Namespace, nth: usize, build: Build) -> Self {
        let name = format!("server-{nth}");
        let shell = (kafka.shell())
            .with_variable("PORTENT_BROKERS", &site.address_for(nth))
            .with_variable("PORTENT_INSTANCE", &name)
            .with_variable("PORTENT_PEER_TOKEN", "shared");
        let disk = SmallDisk::mount(shell.path(".portent"), 400);
        let mut instance = Self { name, process: None, disk, shell };
        instance.install(site, build);
        instance
    }

    /// Its next start runs this build.
    pub fn install(&mut self, site: &Site, build: Build) {
        self.shell.program = site.program(build);
        if build == Build::Later {
            self.shell.set_variable("PORTENT_LATER_RELEASE", "1");
        }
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
        let listed = |directory: &Path| {
            Vec::from_iter(
                fs::read_dir(directory).into_iter().flatten().map(|it| it.unwrap().path()),
            )
        };
        let versions = listed(&listed(&self.copies())[0].join("projections"));
        let stores = versions.iter().flat_map(|it| listed(it));
        let mut files = Vec::from_iter(stores.flat_map(|it| listed(&it)));
        files.sort();
        files
    }
}
