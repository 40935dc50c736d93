//! `log`, `outputs`, `signals` and `dead-letters`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::event_format::Feed;
use super::target::Context;
use super::terminal;
use crate::runtime::{Cursor, Sink, Stream, dead_letters};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(300);

pub fn print(context: &Context, stream: Stream, follow: bool) -> Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    let (feed, mut cursor, mut is_empty) = (Feed::new(), Cursor::default(), true);
    // A dead letter may be too broken to name its workspace.
    let workspace = context.global.workspace.as_deref().filter(|_| stream != Stream::DeadLetters);
    loop {
        let has_data = read(context, stream, &mut cursor, &mut |line| {
            let parsed = || serde_json::from_str::<Value>(line);
            if let Some(workspace) = workspace
                && parsed()?["workspace"] != workspace
            {
                return Ok(());
            }
            is_empty = false;
            match stream {
                _ if context.global.json => writeln!(out, "{line}"),
                Stream::Entries | Stream::Backup => writeln!(out, "{line}"),
                Stream::Journal => writeln!(out, "{}", feed.event(&parsed()?)),
                Stream::DeadLetters => writeln!(out, "{}", feed.dead_letter(&parsed()?)),
                Stream::Outputs | Stream::Signals => {
                    writeln!(out, "{}", feed.output(&serde_json::from_str(line)?))
                }
            }
        })?;
        out.flush()?;
        if !follow || context.replayed.get().is_some() {
            if !has_data {
                terminal::note(&context.no_data());
            } else if is_empty && !context.global.json {
                terminal::note("There are none.");
            }
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(FOLLOW_INTERVAL);
    }
}

/// Opens the log anew each time, so that following it outlasts servers that come and go. False if
/// there is no log.
fn read(context: &Context, stream: Stream, cursor: &mut Cursor, sink: Sink) -> Result<bool> {
    // A letter that arrives while the list is followed cannot have been resolved yet.
    if stream == Stream::DeadLetters && *cursor == Cursor::default() {
        let log = context.open_to_read()?;
        return Ok(log
            .map(|log| dead_letters::read_unresolved(&*log, cursor, sink))
            .transpose()?
            .is_some());
    }
    if let Some(cluster) = context.cluster()?.filter(|_| context.replayed.get().is_none()) {
        cluster.read(stream, cursor, sink)?;
        return Ok(true);
    }
    let log = context.open_to_read()?;
    Ok(log.map(|log| log.read(stream, cursor, sink)).transpose()?.is_some())
}
