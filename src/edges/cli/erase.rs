//! `erase`. Holding the data directory is what shows an operator: no route or tool can erase.

use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::args::Erase;
use super::target::Context;
use super::{Usage, terminal};
use crate::edges::analysts::AnswerCache;
use crate::events::DeadLetter;
use crate::runtime::backup::{self, Backup, Erasure, Targets};
use crate::runtime::config::Kafka;
use crate::runtime::kafka::{Cluster, KafkaLog};
use crate::runtime::{EmbeddedLog, Log};
use crate::text::{count, shorten};

const NAMES_SHOWN: usize = 20;
const BACK_UP: &str = "Take a new backup, and destroy the older ones.";

pub fn run(context: &Context, arguments: Erase) -> Result<ExitCode> {
    let (cluster, is_real) = (context.cluster()?, arguments.yes);
    let repairs = context.data_dir()?.kept_by_repairs();
    let mut erasure = match (&cluster, &arguments.to_prefix) {
        (None, Some(_)) => bail!(Usage("--to-prefix is for a log on Kafka; add --brokers".into())),
        _ if !is_real => prepare(context, &*context.open_existing()?, &arguments)?.0,
        (None, None) => in_place(context, &arguments)?,
        (Some(old), Some(prefix)) => match to_a_new_prefix(context, old, prefix, &arguments)? {
            Some(erasure) => erasure,
            None => return Ok(ExitCode::SUCCESS),
        },
        (Some(_), None) => bail!(Usage(
            "a topic cannot be rewritten, so name the topics that the log moves to: --to-prefix NEW".into()
        )),
    };
    // What a finished erasure prints is likely to be kept in a log.
    erasure.issues.iter_mut().filter(|_| is_real).for_each(|it| it.title = None);
    let mut lines = describe(&erasure, is_real);
    let verb = if is_real { "Removed" } else { "Would remove" };
    lines.extend(repairs.iter().map(|it| format!("{verb} {}, which a repair kept.", it.display())));
    lines.push(out_of_reach(cluster.is_some()));
    lines.push(match (&arguments.to_prefix, is_real) {
        (Some(prefix), true) => format!("{} {BACK_UP}", moved(prefix)),
        (None, true) => BACK_UP.into(),
        (_, false) if cluster.is_some() => "Nothing has been changed. To erase, stop the producers and the servers, and add --yes --to-prefix NEW.".into(),
        (_, false) => "Nothing has been changed. To erase, add --yes.".into(),
    });
    if context.global.json {
        let mut report = json!(erasure);
        report["isDone"] = is_real.into();
        writeln!(io::stdout(), "{report}")?;
        lines.iter().for_each(|line| terminal::note(line));
    } else {
        lines.iter().try_for_each(|line| writeln!(io::stdout(), "{}", terminal::plain(line)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn prepare(context: &Context, log: &dyn Log, arguments: &Erase) -> Result<(Erasure, Backup<File>)> {
    let Erase { issues, records, repo, .. } = arguments;
    let targets =
        Targets { workspace: context.workspace(), repo: repo.repo.as_deref(), issues, records };
    let (directory, storage) = (&context.global.data_dir, &context.config.storage);
    let prepared = terminal::while_busy("Finding the text", || {
        Erasure::prepare(log, &targets, directory, storage)
    })?;
    Ok(prepared.map_err(|fault| Usage(format!("{fault}; nothing was erased")))?)
}

/// An answer is filed under a digest of its question, so the issues' own cannot be picked out.
fn clear_the_cache(context: &Context) -> Result<()> {
    let cleared = AnswerCache::new(&context.global.data_dir).clear();
    cleared.map(drop).context("cannot clear the analysts' cache")
}

fn in_place(context: &Context, arguments: &Erase) -> Result<Erasure> {
    if !context.data_dir()?.has_data()? {
        bail!(Usage(context.no_data()));
    }
    let log = EmbeddedLog::open(context.holder()?.alone()?, &context.config.storage)?;
    let (erasure, mut backup) = prepare(context, &log, arguments)?;
    clear_the_cache(context)?;
    let bar = terminal::progress_bar("Rebuilding", Some(backup.contents.events));
    log.replace_with(&mut backup, &mut |done, _| bar.set_position(done))?;
    bar.finish_and_clear();
    Ok(erasure)
}

/// `None` if all that was left to do was to delete the old topics.
fn to_a_new_prefix(
    context: &Context,
    old: &Arc<Cluster>,
    prefix: &str,
    arguments: &Erase,
) -> Result<Option<Erasure>> {
    let delete_the_old = || anyhow::Ok(old.delete_log(&context.holder_of_any_log()?.alone()?)?);
    if old.successor()?.is_some_and(|it| it == prefix) {
        old.check_at_rest()?;
        delete_the_old()?;
        terminal::note(&format!(
            "An earlier run had made the copy, so no other issue was erased now. {}",
            moved(prefix)
        ));
        return Ok(None);
    }
    let config = Kafka { topic_prefix: prefix.into(), ..context.config.kafka.clone() };
    let checked = config.check().and_then(|()| old.check_successor(prefix));
    checked.map_err(|fault| Usage(format!("--to-prefix: {fault}")))?;
    let storage = &context.config.storage;
    let log = KafkaLog::open(old.clone(), context.holder()?.alone()?, storage)?;
    old.check_at_rest()?;
    let (erasure, mut backup) = prepare(context, &log, arguments)?;
    clear_the_cache(context)?;

    let brokers = context.global.brokers.as_deref().unwrap_or_default();
    let new = Arc::new(Cluster::connect(brokers, &config)?);
    let home = new.data_dir(&context.global.data_dir);
    let lock = home.try_lock()?.with_context(|| format!("{prefix:?} is in use"))?;
    let copy = KafkaLog::create(new.clone(), lock, storage)?;
    let bar = terminal::progress_bar("Rewriting", Some(backup.contents.events));
    (backup.restore(&copy, &|| home.set_restoring(true), &mut |done, _| bar.set_position(done)))
        .with_context(|| {
            format!("nothing was erased, since the log was not copied to --to-prefix {prefix}")
        })?;
    bar.finish_and_clear();
    old.check_at_rest()?;
    let count_in = |log: &dyn Log| backup::write(log, io::sink());
    if count_in(&log)? != erasure.read || count_in(&copy)?.events < backup.contents.events {
        bail!(
            "the log changed while it was copied, so its topics are left as they are; stop whatever writes to it, and erase to another prefix"
        );
    }
    home.set_restoring(false)?;
    old.retire(&new)?;
    drop((log, copy));
    delete_the_old().map(|()| Some(erasure))
}

fn moved(prefix: &str) -> String {
    format!(
        "The old topics are deleted. Set kafka.topic_prefix = {prefix:?} for every server, and move the producers and the consumers to those topics, which hold every output again."
    )
}

fn describe(erasure: &Erasure, is_real: bool) -> Vec<String> {
    let Erasure { issues, events, outputs, dead_letters, knowledge_items, .. } = erasure;
    let (erased, removed) =
        if is_real { ("Erased", "Removed") } else { ("Would erase", "Would remove") };
    let mut lines = Vec::from_iter(issues.iter().map(|it| {
        let title = it.title.as_ref().map(|title| format!(": {}", shorten(title, 100)));
        format!("{erased} {}#{}{}", it.repo, it.issue_id, title.unwrap_or_default())
    }));
    lines.push(format!(
        "{removed} text from {}, {} and {}; also {} and the analysts' cache. Counts and ids stay, and an open issue waits for a person until its text comes again.",
        count(*events, "event"),
        count(*outputs, "output"),
        count(*knowledge_items, "knowledge item"),
        count(dead_letters.len(), "dead letter"),
    ));
    let letters = dead_letters.iter().filter(|_| !is_real);
    let letters = letters.map(|id| DeadLetter::short_id(id).into()).collect();
    for (names, what) in [
        (&letters, "These dead letters would go whole"),
        (
            &erasure.counted_systems,
            "These were found in the text, and stay since counts are kept under them",
        ),
        (
            &erasure.related_issues,
            "These repeat a title or are pull requests for it, and stay unless you name them too",
        ),
        (
            &erasure.related_records,
            "These repeat a title or cite it, and stay unless you name each with --record",
        ),
    ] {
        let shown = Vec::from_iter(names.iter().take(NAMES_SHOWN).cloned()).join(", ");
        let more = if names.len() > NAMES_SHOWN { ", and more that --json lists" } else { "" };
        lines.extend((!names.is_empty()).then(|| format!("{what}: {shown}{more}.")));
    }
    if erasure.unattributed_letters > 0 {
        lines.push(format!(
            "No issue is named in {}. Read `portent dead-letters`, and name any that must go with --record.",
            count(erasure.unattributed_letters, "other dead letter")
        ));
    }
    lines
}

fn out_of_reach(is_on_kafka: bool) -> String {
    let of_kafka = "; the data directories of other servers and analysts, which you should delete; mirrors of the topics";
    format!(
        "Out of reach: older backups, exports and logs; what consumers, webhooks and models have received; the tracker, from which a sync can bring the text back{}.",
        if is_on_kafka { of_kafka } else { "" }
    )
}
