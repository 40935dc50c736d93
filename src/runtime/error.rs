use std::io;
use std::path::Path;

use rdkafka::error::KafkaError;

use crate::processors::projections::StoreError;

/// The result of anything that touches a log.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the machinery. A bad record is never one of these: it gets a refusal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{path}: {cause}")]
    File { path: String, cause: io::Error },
    /// The caller's sink would take no more, as when a pipe is closed.
    #[error("could not write the output: {0}")]
    Sink(io::Error),
    /// Worth trying again.
    #[error("could not {doing}: {cause}")]
    Kafka { doing: String, cause: KafkaError },
    /// Another service did not answer. Worth trying again.
    #[error("{0}")]
    Unavailable(String),
    /// Trying again cannot help. The message says what can.
    #[error("{0}")]
    Halted(String),
    /// The embedded journal, its outputs or its dead letters are not as they were acknowledged.
    #[error(
        "{directory} is damaged: {loss}. Nothing has been changed. `portent repair` recovers what \
         it can and says what is missing; or restore a backup into a new --data-dir"
    )]
    Damaged { directory: String, loss: String },
    /// The projections went past an entry before they learned what the journal says of it.
    #[error("the projections of journal partition {partition} are outdated, and will be rebuilt")]
    Outdated { partition: u32 },
    /// A fault of Portent's own.
    #[error("a processor panicked on the event from {source_name}: {message}")]
    Panicked { source_name: String, message: String },
}

impl Error {
    /// Whether the same work may succeed later without anyone's help.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Kafka { .. } | Self::Unavailable(_) | Self::Outdated { .. })
    }

    /// Whether a store's files are missing or not what was written, as against a fault of the
    /// machine that leaves them whole.
    pub(crate) fn is_corruption(&self) -> bool {
        let Self::Store(StoreError(said)) = self else {
            return false;
        };
        let of_the_files =
            ["No such file", "Is a directory", "Not a directory", "Input/output error"];
        !said.starts_with("IO error") || of_the_files.iter().any(|it| said.contains(it))
    }

    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.display().to_string(), cause }
    }

    pub(crate) fn kafka(doing: impl Into<String>) -> impl FnOnce(KafkaError) -> Self {
        move |cause| Self::Kafka { doing: doing.into(), cause }
    }
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        Self(error.into_string())
    }
}
