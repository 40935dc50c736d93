//! What the past can tell: how good the answers were, which parameters would have been better, and
//! what other settings would have done. Nothing here writes to the log that it reads.
//!
//! ```
//! use portent::hindsight::{History, Split, Status, recalibrate};
//! use portent::runtime::{EmbeddedLog, Log, Record, Submission};
//!
//! let log = EmbeddedLog::scratch(&Default::default())?;
//! let event = r#"{"type":"outcome","repo":"acme/shop","issueId":"7","persona":"small","result":"success"}"#;
//! log.submit(&Submission { records: vec![Record::new("example", event)], ..Default::default() })?;
//!
//! let history = History::of(&log, "default", &Default::default())?;
//! let fitted = recalibrate(&history, Split::Auto);
//! assert!(fitted.parts.iter().all(|part| part.status == Status::TooLittleData));
//! assert!(fitted.calibration.is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod comparison;
mod counterfactual;
mod evaluate;
mod fit;
mod history;
mod scorecard;
mod verdict;

pub use counterfactual::{Counterfactual, Ending, Rerouted, Route, counterfactual};
pub use evaluate::{Evaluation, evaluate, evaluate_corpus};
pub use fit::{Adjustment, Part, Recalibration, Split, Status, recalibrate};
pub use history::{Example, History};
pub use scorecard::{BandScore, Bin, Scorecard};
pub use verdict::{Earnings, Verdict};
