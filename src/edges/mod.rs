//! Where Portent meets the outside: checkouts, trackers, language models, HTTP, MCP and the command line.

pub mod analysts;
mod api;
mod architecture;
mod changed_files;
pub mod cli;
mod decide;
pub mod diff;
mod embeddings;
mod http;
mod mcp;
mod notifications;
mod report;
mod review;
pub mod scan;
mod spend_csv;
mod sync;
