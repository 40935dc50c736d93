//! One test binary, to keep linking short.
//!
//! Tests that need a broker are ignored, and `make test` runs them. Those in `shared` need data
//! that is not part of the project, and `.ci/run` runs them.

mod analysis;
mod analysts;
mod anomalies;
mod assessment;
mod bad_input;
mod command_line;
mod contract;
mod decisions;
mod evaluation;
mod exports;
mod findings;
mod forecast;
mod graph;
mod harness_profile;
mod kafka;
mod kafka_faults;
mod kafka_formats;
mod planning;
mod pull_requests;
mod recalibration;
mod replay;
mod reports;
mod scan;
mod server;
mod shared;
mod statistics;
mod support;
mod topology;
mod trackers;
