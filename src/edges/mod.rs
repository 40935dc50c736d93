//! Where Portent meets the outside: checkouts, language models, HTTP and the command line.

pub mod analysts;
pub mod cli;
mod decide;
mod http;
mod report;
pub mod scan;
