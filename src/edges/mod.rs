//! Where Portent meets the outside: files, HTTP and the command line.

pub mod adapters;
pub mod cli;
mod http;
