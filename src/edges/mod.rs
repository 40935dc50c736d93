//! Where Portent meets the outside: checkouts, language models, HTTP, MCP and the command line.

pub mod analysts;
mod api;
pub mod cli;
mod decide;
mod embeddings;
mod http;
mod mcp;
mod report;
pub mod scan;
