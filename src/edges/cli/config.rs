//! `config apply`, `check` and `show`.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::target::Context;
use super::{Usage, terminal};
use crate::edges::analysts::Analyst;
use crate::edges::embeddings::Embedder;
use crate::events::json;
use crate::events::settings::Settings;
use crate::processors::SettingsReport;
use crate::processors::query::{GetSettings, Query};
use crate::runtime::config::Config;
use crate::runtime::{Log, Record, Rows, Sender, Submission};

const CONFIG_BYTES: u64 = 1 << 20;

pub fn load(path: &Path) -> Result<Config, Usage> {
    let read = || {
        let file = std::fs::File::open(path)?;
        let mut text = String::new();
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(file)
            .take(CONFIG_BYTES + 1)
            .read_to_string(&mut text)?;
        if text.len() as u64 > CONFIG_BYTES {
            Err(io::Error::other("a config file may be at most 1 MiB"))
        } else {
            Ok(text)
        }
    };
    let text = read().map_err(|cause| Usage(format!("cannot read {}: {cause}", path.display())))?;
    let mut config =
        Config::from_toml(&text).map_err(|fault| Usage(format!("{}: {fault}", path.display())))?;
    if let (Some(other), Some(directory)) = (&mut config.intelligence.agent_config, path.parent()) {
        *other = directory.join(&other);
    }
    Ok(config)
}

fn load_subject(file: Option<PathBuf>) -> Result<(String, Config), Usage> {
    let path = file.ok_or_else(|| {
        Usage("name a config file, as in `portent config apply portent.toml`".into())
    })?;
    Ok((path.display().to_string(), load(&path)?))
}

pub fn check(context: &Context, file: Option<PathBuf>) -> Result<ExitCode> {
    let (name, config) = load_subject(file)?;
    Analyst::from_config(&config, &context.global.data_dir)
        .map_err(|fault| Usage(format!("{name}: {fault}")))?;
    Embedder::from_config(&config.intelligence)
        .map_err(|fault| Usage(format!("{name}: {fault}")))?;
    terminal::note(&format!("{name} is valid."));
    Ok(ExitCode::SUCCESS)
}

pub fn apply(context: &Context, file: Option<PathBuf>) -> Result<ExitCode> {
    let (source, config) = load_subject(file)?;
    let settings = config.settings.unwrap_or_default();
    let log = context.open_to_write()?;
    let [before, _] = stored(context, &*log)?;
    let records = vec![Record::of(source, settings.to_change(context.workspace()))];
    let receipt =
        log.submit(&Submission { records, sender: Sender::Operator, ..Submission::default() })?;
    if let Some(refused) = receipt.refused.first() {
        bail!(Usage(format!(
            "{}: {}",
            refused.field.as_deref().unwrap_or("the settings"),
            refused.reason
        )));
    }

    let changes = differences(&before, &settings)?;
    for (key, from, to) in &changes {
        match context.global.json {
            true => writeln!(io::stdout(), "{}", json!({ "key": key, "from": from, "to": to }))?,
            false => writeln!(io::stdout(), "{key}: {from} → {to}")?,
        }
    }
    let changed = crate::text::count(changes.len(), "setting");
    terminal::note(&format!("Changed {changed} of the workspace {:?}.", context.workspace()));
    note_what_is_fitted(&stored(context, &*log)?)
}

fn note_what_is_fitted([configured, in_force]: &[Settings; 2]) -> Result<ExitCode> {
    for (key, _, fitted) in differences(configured, in_force)? {
        terminal::note(&format!(
            "The active calibration makes {key} {fitted}, until that key is changed or it is rolled back."
        ));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn show(context: &Context, only_chosen: bool) -> Result<ExitCode> {
    let log = context.open_or_empty()?;
    let settings = Settings::from_journal(&report(context, &*log)?.chosen);
    let text = match (context.global.json, only_chosen) {
        (true, true) => json::line(&settings.chosen_toml().parse::<toml::Table>()?) + "\n",
        (true, false) => json::line(&settings) + "\n",
        (false, true) => settings.chosen_toml(),
        (false, false) => settings.to_toml(),
    };
    io::stdout().write_all(text.as_bytes())?;
    note_what_is_fitted(&stored(context, &*log)?)
}

/// The settings as configured, and as they are in force.
pub fn stored(context: &Context, log: &dyn Log) -> Result<[Settings; 2]> {
    let SettingsReport { configured, in_force, .. } = report(context, log)?;
    Ok([configured, in_force].map(std::sync::Arc::unwrap_or_clone))
}

fn report(context: &Context, log: &dyn Log) -> Result<SettingsReport> {
    Ok(log.rows(&GetSettings {}.of(context.workspace()))?.remove(0))
}

/// Each key whose values differ, with both.
pub fn differences(before: &Settings, after: &Settings) -> Result<Vec<(String, Value, Value)>> {
    let (mut before, mut after) = (flatten(before)?, flatten(after)?);
    let keys = IndexSet::<_>::from_iter(before.keys().chain(after.keys()).cloned());
    let pair = |key: String| {
        let [from, to] = [&mut before, &mut after].map(|it| it.remove(&key).unwrap_or_default());
        (key, from, to)
    };
    Ok(keys.into_iter().map(pair).filter(|(_, from, to)| from != to).collect())
}

/// Every key that is set, by its dotted path, in the order declared.
fn flatten(settings: &Settings) -> Result<Map<String, Value>> {
    fn visit(path: &str, value: Value, keys: &mut Map<String, Value>) {
        match value {
            Value::Object(table) => {
                table.into_iter().for_each(|(key, it)| visit(&format!("{path}.{key}"), it, keys))
            }
            Value::Null => {}
            _ => drop(keys.insert(path[1..].to_owned(), value)),
        }
    }
    let mut keys = Map::new();
    visit("", serde_json::to_value(settings)?, &mut keys);
    Ok(keys)
}
