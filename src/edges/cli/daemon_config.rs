//! `config import`: the `intelligence` block of Shipwright's `daemon-config.json`, as a config file.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::event_format::text;
use super::target::Context;
use super::{Usage, files, terminal};
use crate::events::settings::Features;
use crate::runtime::config::Config;
use crate::text::{same_word, shorten};

pub fn import(context: &Context, file: &Path) -> Result<ExitCode> {
    let fault = |cause: String| Usage(format!("{}: {cause}", file.display()));
    let document = files::document(file)?;
    let block =
        document.as_object().into_iter().flatten().find(|(key, _)| same_word(key, "intelligence"));
    let block = block
        .and_then(|it| it.1.as_object())
        .ok_or_else(|| fault("it has no intelligence block".into()))?;
    let config = converted(block).map_err(fault)?;
    let toml = toml::to_string(&config)?;
    Config::from_toml(&toml).map_err(fault)?;
    if context.global.json {
        writeln!(io::stdout(), "{config}")
    } else {
        write!(io::stdout(), "{toml}")
    }?;
    terminal::note(
        "Save this, run `portent config apply` on it, and give it to other commands with --config.",
    );
    Ok(ExitCode::SUCCESS)
}

fn converted(block: &Map<String, Value>) -> Result<Value, String> {
    let (mut config, features) =
        (json!({ "intelligence": { "enabled": has_claude() } }), json!(Features::default()));
    for (key, value) in block.iter().filter(|it| !it.1.is_null()) {
        let word = text(value).trim().to_lowercase();
        let wrong =
            |wanted| format!("intelligence.{key} must be {wanted}, not {:?}", shorten(&word, 40));
        let number = || {
            word.parse::<f64>()
                .ok()
                .filter(|it| it.is_finite() && *it >= 0.0)
                .ok_or_else(|| wrong("a number"))
        };
        let switch = |auto| {
            if word == "auto" {
                Ok(auto)
            } else {
                word.parse::<bool>().map_err(|_| wrong("true, false or auto"))
            }
        };
        let is = |name| same_word(key, name);
        if is("enabled") {
            config["intelligence"]["enabled"] = switch(has_claude())?.into();
        } else if is("cache_ttl_seconds") || is("cache_ttl") {
            config["intelligence"]["cache_ttl_ms"] = ((number()? * 1000.0) as i64).into();
        } else if is("claude_timeout") {
            config["intelligence"]["request_timeout_ms"] = ((number()? * 1000.0) as i64).into();
        } else if is("ab_test_ratio") {
            config["pipelines"]["ab_test_ratio"] = number()?.into();
        } else if is("anomaly_threshold") {
            config["anomalies"] = json!({ "rule": "sigma", "anomaly_threshold": number()? });
        } else if let Some(name) =
            features.as_object().into_iter().flat_map(Map::keys).find(|name| is(name))
        {
            config["features"][name] = switch(true)?.into();
        } else {
            terminal::warning(&format!(
                "intelligence.{} has no counterpart, and is left out",
                shorten(key, 60)
            ));
        }
    }
    config["intelligence"]["provider"] = json!({ "kind": "claude-cli" });
    Ok(config)
}

/// What `auto` means there.
fn has_claude() -> bool {
    std::env::var_os("PATH")
        .is_some_and(|all| std::env::split_paths(&all).any(|it| it.join("claude").is_file()))
}
