//! Drives a real log, so that a scenario is a few lines long.

use std::sync::Arc;

use portent::processors::query::Query;
use portent::runtime::config::Storage;
use portent::runtime::data_dir::DataDir;
use portent::runtime::kafka::{Cluster, KafkaLog};
use portent::runtime::{Cursor, EmbeddedLog, Log, Receipt, Record, Sender, Stream, Submission};
use serde_json::Value;
use tempfile::TempDir;

use super::broker::Namespace;
use super::parse_lines;

pub struct Driver {
    pub log: Box<dyn Log>,
    cluster: Option<Arc<Cluster>>,
    storage: Storage,
    directory: TempDir,
}

impl Driver {
    pub fn embedded() -> Self {
        Self::with_storage(Storage::default())
    }

    pub fn with_storage(storage: Storage) -> Self {
        Self::open(None, storage, TempDir::new().unwrap())
    }

    pub fn kafka() -> Self {
        let cluster = Namespace::new("").cluster();
        Self::open(Some(cluster.into()), Storage::default(), TempDir::new().unwrap())
    }

    /// Closes the log and opens it again.
    pub fn reopen(self) -> Self {
        drop(self.log);
        Self::open(self.cluster, self.storage, self.directory)
    }

    fn open(cluster: Option<Arc<Cluster>>, storage: Storage, directory: TempDir) -> Self {
        // A child that another test is spawning holds copies of this process's files for a moment.
        let lock =
            super::eventually("the lock", || DataDir::new(directory.path()).try_lock().unwrap());
        let log: Box<dyn Log> = match &cluster {
            Some(cluster) => Box::new(KafkaLog::create(cluster.clone(), lock, &storage).unwrap()),
            None => Box::new(EmbeddedLog::open(lock, &storage).unwrap()),
        };
        Self { log, cluster, storage, directory }
    }

    pub fn submit(&self, payloads: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Receipt {
        self.log.submit(&submission(payloads)).unwrap()
    }

    pub fn receipt(&self, events: &[Value]) -> Receipt {
        self.submit(events.iter().map(Value::to_string))
    }

    /// The outputs of events that must all be taken.
    #[track_caller]
    pub fn send(&self, events: &[Value]) -> Vec<Value> {
        let receipt = self.receipt(events);
        assert!(receipt.refused.is_empty(), "{:?}", receipt.refused);
        receipt.outputs.iter().map(|output| serde_json::from_str(output.get()).unwrap()).collect()
    }

    #[track_caller]
    pub fn assess(&self, item: Value) -> Value {
        self.send(&[item]).remove(0)
    }

    pub fn read_text(&self, stream: Stream, cursor: &mut Cursor) -> String {
        let mut text = String::new();
        let mut sink = |line: &str| {
            text.extend([line, "\n"]);
            Ok(())
        };
        self.log.read(stream, cursor, &mut sink).unwrap();
        text
    }

    pub fn read(&self, stream: Stream) -> Vec<Value> {
        parse_lines(&self.read_text(stream, &mut Cursor::default()))
    }

    /// The rows of a query with no parameters.
    pub fn view<Q: Query>(&self) -> Vec<Value> {
        self.query(Q::default())
    }

    /// The one row of a query about an issue.
    #[track_caller]
    pub fn of_issue<Q: Query>(&self, issue: &str) -> Value {
        let parameters =
            serde_json::json!({ "repo": super::events::REPO, "issue": issue, "stage": "build" });
        self.query(serde_json::from_value::<Q>(parameters).unwrap()).remove(0)
    }

    /// With ages measured from `now`.
    pub fn query_as_of(&self, query: impl Query, now: portent::events::Timestamp) -> Vec<Value> {
        let query =
            portent::processors::query::EncodedQuery { now: Some(now), ..query.of("default") };
        parse_lines(&self.log.query(&query).unwrap().join("\n"))
    }

    pub fn query(&self, query: impl Query) -> Vec<Value> {
        parse_lines(&self.log.query(&query.of("default")).unwrap().join("\n"))
    }
}

/// From an operator, as the lines of a file named `test`.
pub fn submission(payloads: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Submission {
    let records =
        (1..).zip(payloads).map(|(line, payload)| Record::new(format!("test:{line}"), payload));
    Submission { records: records.collect(), sender: Sender::Operator, ..Submission::default() }
}
