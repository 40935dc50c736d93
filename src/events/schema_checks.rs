//! Fails the build when a type and its schema disagree. `build.rs` writes the checks.

use super::avro::Carries;
use super::journal::JournalRecord;
use super::*;

fn carries<Wire>(_field: impl Carries<Wire>) {}

impl Carries<String> for String {}
impl Carries<f64> for f64 {}
impl Carries<u32> for u32 {}
impl Carries<u8> for u8 {}
impl Carries<bool> for bool {}
impl Carries<Timestamp> for Timestamp {}
impl<Wire, T: Carries<Wire>> Carries<Option<Wire>> for Option<T> {}
impl<Wire, T: Carries<Wire>> Carries<Vec<Wire>> for Vec<T> {}

include!(concat!(env!("OUT_DIR"), "/schema_checks.rs"));
