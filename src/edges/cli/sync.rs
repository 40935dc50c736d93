//! `sync github`, `jira` and `linear`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::args::{Pass, SyncCommand};
use super::intake::Intake;
use super::target::Context;
use super::{Usage, exit_code, learn, terminal, unless_closed_pipe};
use crate::adapters::fields::Fields;
use crate::adapters::{self, Format, Options, Piece, Record};
use crate::edges::scan;
use crate::edges::sync::{
    Fault, Github, Jira, Labelled, Linear, Listing, Progress, Scope, Tracker,
};
use crate::events::Rename;
use crate::processors::query::ListIssues;
use crate::text::count;

/// The folder of the data directory that holds the progress and the copies of repositories.
const FOLDER: &str = "sync";

struct Job<'a> {
    context: &'a Context,
    tracker: Box<dyn Tracker>,
    options: Options,
    scans: bool,
    pass: Pass,
}

/// The last push to a repository that was learned from, and the commit that it led to.
#[derive(Default, Serialize, Deserialize)]
struct Scanned {
    pushed_at: Option<String>,
    commit: String,
}

pub fn run(context: &Context, command: SyncCommand) -> Result<ExitCode> {
    let synced = Job::new(context, command).and_then(|(job, names)| job.run(&names));
    synced.map_err(|error| match error.downcast() {
        Ok(Fault::Setup(said)) => Usage(said).into(),
        Ok(fault) => fault.into(),
        Err(error) => error,
    })
}

impl<'a> Job<'a> {
    fn new(context: &'a Context, command: SyncCommand) -> Result<(Self, Vec<String>)> {
        let config = context.config.adapters.clone();
        let job = |tracker, format, repo: Option<String>, scans, pass| {
            let options = Options {
                format,
                config: config.clone(),
                invents_repos: repo.is_none(),
                repo,
                ..Options::default()
            };
            Self { context, tracker, options, scans, pass }
        };
        Ok(match command {
            SyncCommand::Github { mut names, repo, url, no_scan, pass } => {
                names.extend(repo);
                if names.is_empty() {
                    let advice = "name a repository or an organisation, as in `portent sync github acme/shop`";
                    names.push(scan::origin(".".as_ref()).ok_or_else(|| Usage(advice.into()))?);
                }
                let github = Github::new(
                    url.as_deref(),
                    config.clone(),
                    context.config.intelligence.is_on(),
                    !no_scan,
                )?;
                if !github.has_a_token() {
                    terminal::warning(&format!(
                        "with no token, only public repositories can be read, at 60 requests an hour; {}",
                        github.remedy
                    ));
                }
                (
                    job(Box::new(github) as Box<dyn Tracker>, Format::Github, None, !no_scan, pass),
                    names,
                )
            }
            SyncCommand::Jira { projects, url, repo, pass } => (
                job(Box::new(Jira::new(url.as_deref())?), Format::Jira, repo, false, pass),
                projects,
            ),
            SyncCommand::Linear { teams, url, repo, pass } => (
                job(Box::new(Linear::new(url.as_deref())?), Format::Linear, repo, false, pass),
                teams,
            ),
        })
    }

    fn run(mut self, names: &[String]) -> Result<ExitCode> {
        loop {
            match self.pass_over_all(names) {
                Ok(is_whole) if !self.pass.watch => return Ok(exit_code(is_whole)),
                Ok(_) => self.pass.full = false,
                Err(error) if self.pass.watch && may_pass(&error) => {
                    terminal::warning(&format!("{error:#}"))
                }
                Err(error) => return Err(error),
            }
            std::thread::sleep(Duration::from_secs(self.pass.interval));
        }
    }

    /// False if the tracker refused a part of it, or Portent a record.
    fn pass_over_all(&self, names: &[String]) -> Result<bool> {
        let (directory, key) = (self.context.data_dir()?, [self.tracker.url(), &names.join(" ")]);
        let mut known =
            directory.note(FOLDER, &key)?.filter(|_| !self.pass.full).unwrap_or_default();
        let (scopes, mut is_whole, mut failure) =
            (self.tracker.scopes(names, &mut known)?, true, None);
        if scopes.is_empty() {
            terminal::warning("the credentials show nothing to read");
        }
        for scope in &scopes {
            is_whole &= match self.pass_over(scope) {
                Err(error) if matches!(error.downcast_ref(), Some(Fault::Refused(..))) => {
                    terminal::error(&format!(
                        "{}: {error:#}; check the name, and what the token may do",
                        scope.name
                    ));
                    false
                }
                Err(error) if matches!(error.downcast_ref(), Some(Fault::Failing(_))) => {
                    let earlier = failure.replace(error.context(scope.name.clone()));
                    earlier.into_iter().for_each(|it| terminal::error(&format!("{it:#}")));
                    false
                }
                ended => ended?,
            };
        }
        if !known.is_empty() {
            directory.keep_note(FOLDER, &key, &known)?;
        }
        failure.map_or(Ok(is_whole), Err)
    }

    fn pass_over(&self, scope: &Scope) -> Result<bool> {
        let mut intake = Intake::new(
            self.context,
            self.options.repo.clone(),
            terminal::progress_bar("Syncing", None),
        );
        self.follow_a_rename(scope, &mut intake)?;
        if self.scans {
            self.learn_from_a_push(scope)?;
        }
        let (mut labelled, mut items) = (self.note(scope, "labels")?, 0);
        for &listing in self.tracker.listings() {
            items += self.read((scope, listing), &mut intake, &mut labelled)?;
        }
        // Pull requests are read before the issues that they are for.
        intake.report.unmatched = 0;
        let (labels, is_whole) =
            if self.pass.label { self.write_labels(scope, &mut labelled)? } else { (0, true) };
        if self.pass.watch && items + labels == 0 {
            return Ok(true);
        }
        if self.context.global.json {
            let row =
                json!({ "type": "sync", "scope": scope.name, "items": items, "labels": labels });
            writeln!(io::stdout(), "{row}").or_else(unless_closed_pipe)?;
        }
        let labels = if self.pass.label {
            format!(" Labelled {}.", count(labels, "issue"))
        } else {
            String::new()
        };
        let headline =
            format!("Read {} of {}.{labels}", count(items, "new or changed item"), scope.name);
        Ok(intake.finish(|_| headline)? == ExitCode::SUCCESS && is_whole)
    }

    fn read(
        &self,
        of @ (scope, listing): (&Scope, Listing),
        intake: &mut Intake,
        labelled: &mut Labelled,
    ) -> Result<usize> {
        // Another --since or --repo makes other events of the same listing.
        let name = format!("{listing:?} {} {}", json!(self.pass.since), json!(self.options.repo));
        let mut progress =
            if self.pass.full { Progress::default() } else { self.note(scope, &name)? };
        let (mut resumes, mut total) = (progress.is_under_way(), 0);
        let mut merged = Vec::new();
        loop {
            let items = match progress.advance(&*self.tracker, of, self.pass.since) {
                Err(Fault::Refused(..)) if std::mem::take(&mut resumes) => {
                    progress = self.note(scope, &name)?;
                    progress.start_over();
                    continue;
                }
                items => items?,
            };
            (resumes, total) = (false, total + items.len());
            let mut records = Vec::new();
            for item in &items {
                records.extend(self.adapt(scope, item, intake, labelled)?);
            }
            merged.extend(items.iter().filter(|it| adapters::pulls::is_merged(it)).cloned());
            if !progress.is_under_way() {
                records.extend(self.reverts_by_title(scope, &merged)?);
            }
            intake.submit_all(records)?;
            // Other commands must not wait for the tracker.
            intake.rest()?;
            intake.bar.set_message(format!(
                "{}: {}",
                terminal::plain(&scope.name),
                count(total, "item")
            ));
            if !items.is_empty() {
                self.keep_note(scope, "labels", labelled)?;
            }
            self.keep_note(scope, &name, &progress)?;
            if !progress.is_under_way() {
                return Ok(total);
            }
        }
    }

    /// A revert that is only a title finds what it undoes only if both are read together.
    fn reverts_by_title(&self, scope: &Scope, merged: &[Value]) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        if merged.iter().any(|it| adapters::pulls::undoing(it, "").title.is_some()) {
            let is_a_revert = |it: &Record| {
                serde_json::from_slice(&it.payload).is_ok_and(|it: Value| it["type"] == "revert")
            };
            let lines = String::from_iter(merged.iter().map(|it| format!("{it}\n")));
            adapters::read(lines.as_bytes(), &scope.name, &self.options, &mut |piece| {
                if let Piece::Record(record) = piece {
                    records.extend(Some(record).filter(is_a_revert));
                }
                Ok(())
            })?;
        }
        Ok(records)
    }

    fn adapt(
        &self,
        scope: &Scope,
        item: &Value,
        intake: &mut Intake,
        labelled: &mut Labelled,
    ) -> Result<Vec<Record>> {
        let source = format!(
            "{}#{}",
            scope.name,
            item.first(&["key", "identifier", "number"]).unwrap_or_default()
        );
        let (handle, mut records) =
            (item.text(self.tracker.handle_field()).unwrap_or_default(), Vec::new());
        adapters::read(item.to_string().as_bytes(), &source, &self.options, &mut |piece| {
            match piece {
                Piece::Warning(warning) => intake.warn(warning),
                Piece::Record(mut record) => {
                    let left =
                        labelled.take_from(&mut record, &handle, self.options.repo.as_deref());
                    records.extend(left.map(|it| Record::of(&source, it)));
                    records.push(Record { source: source.clone(), ..record });
                }
            }
            Ok(())
        })?;
        Ok(records)
    }

    /// How many issues were labelled, and whether none was refused.
    fn write_labels(&self, scope: &Scope, labelled: &mut Labelled) -> Result<(usize, bool)> {
        let (mut written, mut is_whole, mut refusals_in_a_row) = (0, true, 0);
        for repo in labelled.repos() {
            for row in self
                .context
                .rows::<Value>(&ListIssues { repo: Some(repo), ..Default::default() })?
            {
                match labelled.update(&*self.tracker, scope, &row) {
                    Ok(false) => {}
                    Ok(true) => {
                        (written, refusals_in_a_row) = (written + 1, 0);
                        self.keep_note(scope, "labels", labelled)?;
                    }
                    // One issue that is locked or gone must not hold up the others.
                    Err(fault @ Fault::Refused(..)) if refusals_in_a_row < 10 => {
                        let issue = row.text("issueId").unwrap_or_default();
                        terminal::error(&format!(
                            "could not label {}#{issue}: {fault}; check what the token may do",
                            scope.name
                        ));
                        (is_whole, refusals_in_a_row) = (false, refusals_in_a_row + 1);
                    }
                    Err(fault) => bail!(fault),
                }
            }
        }
        self.keep_note(scope, "labels", labelled)?;
        Ok((written, is_whole))
    }

    /// Tells the log of a repository's id, and of any name that it had in the last pass.
    fn follow_a_rename(&self, scope: &Scope, intake: &mut Intake) -> Result<()> {
        let Some(identity) = adapters::github::identity(&scope.details) else { return Ok(()) };
        let key = [
            self.tracker.url(),
            self.context.workspace(),
            identity.stable_id.as_deref().unwrap_or_default(),
        ];
        let last: Option<String> = self.context.data_dir()?.note(FOLDER, &key)?;
        if last.as_ref() == Some(&scope.name) {
            return Ok(());
        }
        let from = last.or(scope.former_name.clone());
        let id = identity.id.clone().filter(|_| from.is_none());
        intake.submit(vec![Record::of(&scope.name, Rename { id, from, ..identity.clone() })])?;
        intake.rest()?;
        Ok(self.context.data_dir()?.keep_note(FOLDER, &key, &scope.name)?)
    }

    fn learn_from_a_push(&self, scope: &Scope) -> Result<()> {
        let last: Scanned =
            if self.pass.full { Scanned::default() } else { self.note(scope, "scan")? };
        let pushed_at = scope.details.text("pushed_at");
        if pushed_at.is_some() && pushed_at == last.pushed_at {
            return Ok(());
        }
        let directory = self.context.data_dir()?.path().join(FOLDER);
        match terminal::while_busy("Fetching", || self.tracker.mirror(scope, &directory)) {
            Ok(Some((copy, commit))) => {
                if commit != last.commit {
                    learn::from_checkout(self.context, &copy, &scope.name)?;
                }
                self.keep_note(scope, "scan", &Scanned { pushed_at, commit })?;
            }
            Ok(None) => {}
            Err(cause) => terminal::warning(&format!(
                "the code of {} was not scanned: {cause}. Let the token read its contents, or add --no-scan",
                scope.name
            )),
        }
        Ok(())
    }

    fn note<T: DeserializeOwned + Default>(&self, scope: &Scope, name: &str) -> Result<T> {
        let key = [self.tracker.url(), self.context.workspace(), &scope.name, name];
        Ok(self.context.data_dir()?.note(FOLDER, &key)?.unwrap_or_default())
    }

    fn keep_note(&self, scope: &Scope, name: &str, value: &impl Serialize) -> Result<()> {
        let key = [self.tracker.url(), self.context.workspace(), &scope.name, name];
        Ok(self.context.data_dir()?.keep_note(FOLDER, &key, value)?)
    }
}

/// Whether a later pass may succeed without anyone's help.
fn may_pass(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Fault::Down(_) | Fault::Failing(_) | Fault::Refused(..)))
        || error.downcast_ref().is_some_and(crate::runtime::Error::is_transient)
}
