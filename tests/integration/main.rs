//! One test binary, to keep linking short.
//!
//! Tests that need a broker are ignored, and `make test` runs them. Those in `shared` need data
//! that is not part of the project, and `.ci/run` runs them.

mod access;
mod analysis;
mod analysts;
mod anomalies;
mod api;
mod architecture;
mod assessment;
mod bad_input;
mod command_line;
mod composer;
mod contract;
mod decisions;
mod embeddings;
mod evaluation;
mod exports;
mod failure_memory;
mod fault_suite;
mod findings;
mod forecast;
mod fuzz;
mod graph;
mod harness_profile;
mod kafka;
mod kafka_faults;
mod kafka_formats;
mod kafka_servers;
mod knowledge;
mod learning;
mod operations;
mod planning;
mod pull_requests;
mod recalibration;
mod replay;
mod reports;
mod retrospectives;
mod reviews;
mod rulings;
mod runner_files;
mod sarif;
mod scan;
mod server;
mod shared;
mod statistics;
mod support;
mod topology;
mod trackers;
mod weaknesses;
mod webhooks;
