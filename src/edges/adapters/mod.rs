//! Turns files and request bodies into records.

mod json_records;

pub use json_records::JsonRecords;
