//! `init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};

use super::args::Global;
use super::target::Context;
use super::{Usage, learn, rename, terminal};
use crate::edges::scan;
use crate::runtime::data_dir::DataDir;

const CONFIG_FILE: &str = "portent.toml";
const STARTER: &str = include_str!("starter.toml");
/// The note in which a data directory names its config file.
const NOTE: &str = "config";
/// Those in which it names the repository of each checkout.
const NAMES: &str = "checkouts";

pub fn run(mut global: Global, repo: Option<String>) -> Result<ExitCode> {
    let root = Path::new(".");
    let top = scan::git(root, &["rev-parse", "--show-toplevel"]).map_err(|cause| {
        Usage(format!("{cause}; run `portent init` at the top of a git checkout"))
    })?;
    let top = Path::new(top.trim_end_matches('\n'));
    if scan::is_subdirectory(root) {
        bail!(Usage(format!("run `portent init` at the top of the checkout, {}", top.display())));
    }
    let learned_as = name_of(&global.data_dir, root);
    let repo = repo.or(learned_as.clone()).or_else(|| scan::origin(root)).unwrap_or_else(|| {
        let name = format!("local/{}", top.file_name().unwrap_or_default().display());
        terminal::warning(&format!(
            "there is no remote called origin, so the repository is called {name}"
        ));
        name
    });
    if scan::git(root, &["rev-parse", "--is-shallow-repository"])
        .is_ok_and(|it| it.trim() == "true")
    {
        terminal::warning(
            "this clone is shallow; after `git fetch --unshallow` there is more history to learn from",
        );
    }

    let file = global.config.get_or_insert(CONFIG_FILE.into()).clone();
    match File::create_new(&file).and_then(|mut it| it.write_all(STARTER.as_bytes())) {
        Ok(()) => terminal::note(&format!("Wrote {}.", file.display())),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            terminal::note(&format!("Kept {} as it is.", file.display()))
        }
        Err(cause) => {
            return Err(cause).with_context(|| format!("cannot write {}", file.display()));
        }
    }
    let context = Context::new(global)?;
    let present = |name: &str| {
        Ok::<_, anyhow::Error>(rename::present_name(&context, name)?.unwrap_or(name.to_lowercase()))
    };
    let known_as = present(&repo)?;
    if let Some(name) = learned_as.map(|it| present(&it)).transpose()?.filter(|it| *it != known_as)
    {
        bail!(Usage(format!(
            "this checkout is known as {name}, and as {repo} its history would count twice. To rename it, run `portent rename {name} {repo}`"
        )));
    }
    if let Some(origin) =
        scan::origin(root).filter(|it| known_as.starts_with("local/") && *it != repo)
    {
        terminal::warning(&format!(
            "this checkout is known as {repo}. To have it match the issues of {origin}, run `portent rename {repo} {origin}`"
        ));
    }
    let repo = if repo.eq_ignore_ascii_case(&known_as) { repo } else { known_as };
    let status = learn::from_checkout(&context, root, &repo)?;
    // Relative if it can be, so that the checkout can be moved.
    let (directory, file) = (context.global.data_dir.canonicalize()?, file.canonicalize()?);
    let beside = directory.parent().and_then(|it| file.strip_prefix(it).ok());
    DataDir::new(&directory).keep_note(
        NOTE,
        &[&identity(&directory)?],
        &beside.map_or(file.clone(), |it| Path::new("..").join(it)),
    )?;
    DataDir::new(&directory).keep_note(NAMES, &[&root.canonicalize()?.to_string_lossy()], &repo)?;
    terminal::note(
        "Next, pull the issues with `portent sync github`, `jira` or `linear`, and then see `portent attention`.",
    );
    Ok(status)
}

/// The name that `init` gave the repository of a checkout.
pub fn name_of(data_dir: &Path, checkout: &Path) -> Option<String> {
    DataDir::new(data_dir).note(NAMES, &[&checkout.canonicalize().ok()?.to_string_lossy()]).ok()?
}

/// The config file that `init` gave a data directory, if it is still there.
pub fn config_file(data_dir: &Path) -> Option<PathBuf> {
    let noted: Option<PathBuf> =
        DataDir::new(data_dir).note(NOTE, &[&identity(data_dir).ok()?]).ok()?;
    if noted.is_none() && data_dir.join(NOTE).exists() {
        terminal::warning(&format!(
            "{} is a copy, so its config file is not read; run `portent init` again, or add --config",
            data_dir.display()
        ));
    }
    let file = data_dir.join(noted?).canonicalize().ok()?;
    let here = std::env::current_dir().unwrap_or_default();
    Some(file.strip_prefix(here).unwrap_or(&file).into())
}

/// It outlasts a move, and no copy has it. A config file can name a program to run, so a data
/// directory that came with a clone must not pick one.
fn identity(directory: &Path) -> std::io::Result<String> {
    Ok(directory.metadata()?.ino().to_string())
}
