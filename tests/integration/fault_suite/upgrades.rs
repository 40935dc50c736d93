//! An upgrade under traffic, one server at a time, as the manual gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use super::round::Round;
use super::site::Build;
use crate::support::command::Shell;
use crate::support::parse_lines;

impl Round<'_> {
    /// Each server is asked to stop or is killed, unless it has stopped at an upgraded partition.
    pub fn upgrade(&mut self, to: Build, random: &mut Rng) -> Result<(), String> {
        let mut instances = self.instances.each_mut();
        random.shuffle(&mut instances);
        for instance in instances {
            sleep(Duration::from_millis(random.u64(1000..4000)));
            if random.bool() || !instance.is_running() {
                let status = instance.process.take().unwrap().terminate();
                if ![0, 3].contains(&status) {
                    return Err(format!("{} ended with status {status}", instance.name));
                }
            }
            instance.install(self.site, to);
            instance.start();
        }
        Ok(())
    }

    /// `replay --verify` compares only the outputs since the marks. Those before must be what the
    /// older build says of the same events, with no broker.
    pub fn verify_before_the_marks(&self, older: Build) -> Result<(), String> {
        let shell = &self.instances[0].shell;
        let (marks, mut events): (Vec<_>, Vec<_>) =
            shell.rows("log").into_iter().partition(|it| it["type"] == "upgrade");
        let workspace = |it: &Value| it["workspace"].to_string();
        let mut covered = BTreeMap::from_iter(
            marks.iter().map(|mark| (workspace(mark), mark["entries"].as_i64().unwrap())),
        );
        events.retain(|event| {
            let left = covered.entry(workspace(event)).or_default();
            *left -= 1;
            *left >= 0
        });
        let mut undisturbed = Shell::new();
        undisturbed.program = self.site.program(older);
        let mut expected = parse_lines(&undisturbed.ingest(&events).stdout);
        let ids = BTreeSet::from_iter(events.iter().map(|it| it["id"].as_str()));
        let mut found = shell.rows("outputs");
        found.retain(|it| ids.contains(&it["cause"].as_str()));
        for outputs in [&mut expected, &mut found] {
            outputs.sort_by_key(|it| it["id"].to_string());
        }
        // An older output is read with the defaults of the fields that were added since.
        match expected.iter().zip(&found).find(|(expected, found)| !holds(found, expected)) {
            Some((expected, found)) => Err(format!("expected {expected}, found {found}")),
            None if expected.len() == found.len() && !found.is_empty() => Ok(()),
            None => {
                Err(format!("{} outputs before the marks, not {}", found.len(), expected.len()))
            }
        }
    }
}

fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(part)) => part.iter().all(|it| holds(&whole[it.0], it.1)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|it| holds(it.0, it.1))
        }
        _ => whole == part,
    }
}
