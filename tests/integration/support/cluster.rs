//! Real brokers of one test's own, run by `scripts/kafka.sh`.

use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use super::command::{pipe, signal};

/// A cluster that one test may stop and start.
pub struct OwnCluster {
    port: u16,
    directory: tempfile::TempDir,
    /// Those that `scripts/kafka.sh` reads.
    pub variables: Vec<(String, String)>,
}

/// The first of some free ports in a row. They are below those that the system hands out, which
/// could be taken while their owner is down. None is given twice, since its owner may not have started.
pub fn free_ports(count: u16) -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(20_000..29_000).into());
    let is_free = |port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(|| NEXT.fetch_add(count, Ordering::Relaxed))
        .find(|&it| (it..it + count).all(is_free))
        .unwrap()
}

impl OwnCluster {
    /// It has the SCRAM user `portent`, with the password `sesame`, and has yet to be started.
    pub fn of(brokers: u16) -> Self {
        let (port, directory) = (free_ports(brokers + 1), tempfile::tempdir().unwrap());
        let variables = [
            ("KAFKA_PORT", port.to_string()),
            ("KAFKA_BROKERS", brokers.to_string()),
            ("KAFKA_DIR", directory.path().display().to_string()),
            // It lives too briefly for the optimising compiler to pay.
            ("KAFKA_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC".into()),
            ("KAFKA_SCRAM", "SCRAM-SHA-512=[name=portent,password=sesame]".into()),
        ];
        Self { port, directory, variables: variables.map(|it| (it.0.into(), it.1)).into() }
    }

    /// One broker that is its own controller, which is quicker to start and unsafe to restart.
    pub fn disposable() -> Self {
        Self::of(1).with("KAFKA_DISPOSABLE", "1")
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.variables.push((variable.into(), value.into()));
        self
    }

    /// Gives a broker more properties and listeners. Each listener is a protocol, the port that
    /// it listens on, and the one that it advertises.
    pub fn listening(self, broker: u16, listeners: &[(&str, u16, u16)], more: &str) -> Self {
        let port = self.port_of(broker);
        let mut lists = [
            format!("listeners=PLAINTEXT://127.0.0.1:{port}"),
            format!("advertised.listeners=PLAINTEXT://127.0.0.1:{port}"),
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT".to_owned(),
        ];
        if self.variables.iter().any(|it| it.0 == "KAFKA_DISPOSABLE") {
            lists[0] += &format!(",CONTROLLER://127.0.0.1:{}", port + 1);
        }
        for (nth, (protocol, own, advertised)) in listeners.iter().enumerate() {
            lists[0] += &format!(",L{nth}://127.0.0.1:{own}");
            lists[1] += &format!(",L{nth}://127.0.0.1:{advertised}");
            lists[2] += &format!(",L{nth}:{protocol}");
        }
        self.with(&format!("KAFKA_PROPERTIES_{broker}"), &format!("{}\n{more}", lists.join("\n")))
    }

    /// Brokers are numbered from 1, and the controller has the port after the first.
    pub fn port_of(&self, broker: u16) -> u16 {
        self.port + if broker == 1 { 0 } else { broker }
    }

    pub fn started(self) -> Self {
        self.script("start");
        self
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// With kill -9. False if the broker says that it dropped a transaction's marks, as a lone one
    /// can: see docs/operating/kafka.md.
    pub fn restart(&self) -> bool {
        self.script("kill");
        self.script("start");
        let log = std::fs::read_to_string(self.directory.path().join("broker.log")).unwrap();
        !log.contains("Couldn't find leader endpoint")
    }

    pub fn has_a_controller_apart(&self) -> bool {
        self.directory.path().join("controller.pid").exists()
    }

    pub fn script(&self, arguments: &str) {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka.sh"));
        script.args(arguments.split(' ')).envs(self.variables.iter().cloned());
        pipe(&mut script, Vec::new()).succeeded();
    }
}

impl Drop for OwnCluster {
    fn drop(&mut self) {
        for file in self.directory.path().read_dir().unwrap().flatten().map(|it| it.path()) {
            if file.extension().is_some_and(|it| it == "pid") {
                signal("KILL", std::fs::read_to_string(file).unwrap().trim());
            }
        }
        self.script("stop");
    }
}
