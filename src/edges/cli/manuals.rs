//! What the binary carries for a newcomer: `sample`, `schemas`, `completions` and `man`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use clap_complete::Shell;

use super::args::{Schemas, command};
use super::{Usage, terminal};
use crate::edges::api::json_schema;
use crate::events::avro;
use crate::text::{count, same_word};

pub fn sample() -> Result<ExitCode> {
    io::stdout().write_all(include_bytes!("../../../examples/sample.jsonl"))?;
    Ok(ExitCode::SUCCESS)
}

pub fn schemas(Schemas { name, format, directory }: Schemas, as_lines: bool) -> Result<ExitCode> {
    let mut chosen = avro::codecs();
    let names = Vec::from_iter(chosen.iter().map(|it| it.0)).join(", ");
    chosen.retain(|it| name.as_ref().is_none_or(|name| same_word(name, it.0)));
    if chosen.is_empty() {
        bail!(Usage(format!("there is no such schema; they are {names}")));
    }
    for &(own_name, codec) in &chosen {
        let (text, ending) = match format.as_str() {
            "json" => (format!("{:#}\n", json_schema(codec)), "schema.json"),
            _ => (codec.text().to_owned(), "avsc"),
        };
        match &directory {
            Some(directory) => fs::create_dir_all(directory)
                .and_then(|()| fs::write(directory.join(format!("{own_name}.{ending}")), text))
                .with_context(|| format!("cannot write to {}", directory.display()))?,
            None if name.is_some() && !as_lines => io::stdout().write_all(text.as_bytes())?,
            None => writeln!(io::stdout(), "{}", text.parse::<serde_json::Value>()?)?,
        }
    }
    if let Some(directory) = directory {
        terminal::note(&format!(
            "Wrote {} to {}.",
            count(chosen.len(), "schema"),
            directory.display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn completions(shell: Shell) -> Result<ExitCode> {
    // The generator panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "portent", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(directory: Option<PathBuf>) -> Result<ExitCode> {
    match directory {
        None => clap_mangen::Man::new(command()).render(&mut io::stdout().lock())?,
        Some(directory) => {
            fs::create_dir_all(&directory)
                .and_then(|()| clap_mangen::generate_to(command(), &directory))
                .with_context(|| format!("cannot write to {}", directory.display()))?;
            terminal::note(&format!("Wrote a page for each command to {}.", directory.display()));
        }
    }
    Ok(ExitCode::SUCCESS)
}
