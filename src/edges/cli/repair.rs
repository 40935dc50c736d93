//! `repair`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::target::Context;
use super::{Usage, exit_code, terminal};
use crate::events::json;
use crate::runtime::kafka::KafkaLog;
use crate::runtime::{EmbeddedLog, Repair};
use crate::text::count;

pub fn run(context: &Context, accepts_loss: bool) -> Result<ExitCode> {
    if !context.data_dir()?.has_data()? {
        bail!(Usage(context.no_data()));
    }
    let lock = context.holder()?.alone()?;
    if context.cluster()?.is_some() {
        KafkaLog::discard_local_copy(&lock)?;
        terminal::note(
            "Dropped the local copy of the projections. It is rebuilt from Kafka when it is next needed.",
        );
        return Ok(ExitCode::SUCCESS);
    }
    let repair = terminal::while_busy("Repairing", || {
        EmbeddedLog::repair(&lock, &context.config.storage, accepts_loss)
    })?;
    if context.global.json {
        writeln!(io::stdout(), "{}", json::line(&repair))?;
    }
    describe(&repair).iter().for_each(|sentence| terminal::note(sentence));
    Ok(exit_code(repair.is_done))
}

fn describe(Repair { events, lost_events, loss, is_done, kept_in, .. }: &Repair) -> Vec<String> {
    let events = count(*events, "event");
    let mut sentences = match loss {
        None => vec![format!("Nothing is lost. The journal has {events}, and the projections are rebuilt.")],
        Some(loss) if !is_done => vec![
            format!("The record cannot be made whole: {loss}. It has {events} that can be read."),
            "Nothing has been changed. Restore a backup into a new --data-dir, or go on with what is left: `portent repair --accept-loss`.".into(),
        ],
        Some(loss) => vec![
            format!("Going on with {events}: {loss}."),
            match lost_events {
                0 => "No event is known to be missing. Lost outputs are not emitted again; `portent issues` shows what holds now.".into(),
                _ => "Send the missing events again; those with an id or a time count once. For a tracker, run `portent sync` with --full.".into(),
            },
            "The numbers of lost signals will be used again. Reset any receiver that drops a number which it has seen.".into(),
        ],
    };
    sentences.extend(
        kept_in.iter().map(|it| format!("The damaged files are kept in {}.", it.display())),
    );
    sentences
}
