//! `backup` and `restore`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::target::Context;
use super::{Usage, terminal};
use crate::events::json;
use crate::runtime::backup::{self, Backup, Contents};
use crate::runtime::private;
use crate::text::count;

fn said(Contents { events, dead_letters }: Contents) -> String {
    format!("{} and {}", count(events, "event"), count(dead_letters, "dead letter"))
}

pub fn write(context: &Context, path: &Path) -> Result<ExitCode> {
    let log = context.open_existing()?;
    let write = |file: &mut dyn Write| {
        terminal::while_busy("Backing up", || backup::write(&*log, BufWriter::new(file)))
    };
    let contents = if path == "-" {
        // The shell makes a file for `>` that every user can read.
        let stdout = Path::new("/dev/stdout");
        if stdout.is_file() {
            private::restrict(stdout);
        }
        // A reader that stops early has no backup, so this is not the usual closed pipe.
        write(&mut io::stdout().lock()).map_err(|error| anyhow::anyhow!("{error}"))?
    } else {
        // An earlier backup of the same name stays until this one is whole.
        let unwritable = || format!("cannot write {}", path.display());
        let directory = path.parent().filter(|it| *it != "").unwrap_or(".".as_ref());
        let mut draft = tempfile::NamedTempFile::new_in(directory).with_context(unwritable)?;
        let contents = write(&mut draft)?;
        draft
            .as_file()
            .sync_all()
            .and_then(|()| Ok(draft.persist(path)?))
            .with_context(unwritable)?;
        if context.global.json {
            writeln!(io::stdout(), "{}", json::line(&contents))?;
        }
        contents
    };
    terminal::note(&format!("Backed up {}.", said(contents)));
    Ok(ExitCode::SUCCESS)
}

pub fn restore(context: &Context, path: &Path) -> Result<ExitCode> {
    let fault = |cause: &dyn std::fmt::Display| {
        Usage(format!("{}: {cause}; nothing was restored", path.display()))
    };
    let spooled = || {
        tempfile::tempfile()
            .and_then(|mut file| io::copy(&mut io::stdin(), &mut file).map(|_| file))
    };
    let file = if path == "-" { spooled() } else { File::open(path) }.map_err(|it| fault(&it))?;
    let mut backup =
        terminal::while_busy("Checking", || Backup::open(file)).map_err(|it| fault(&it))?;
    let (log, bar) = (
        context.open_held(context.holder_of_any_log()?)?,
        terminal::progress_bar("Restoring", Some(backup.contents.events)),
    );
    let directory = context.data_dir()?;
    let added = backup
        .restore(&*log, &|| directory.set_restoring(true), &mut |done, _| bar.set_position(done))?;
    directory.set_restoring(false)?;
    bar.finish_and_clear();
    if context.global.json {
        writeln!(io::stdout(), "{}", json::line(&added))?;
    }
    terminal::note(&format!(
        "The log has the backup's {}; {} of those events are new to it.",
        said(backup.contents),
        added.events
    ));
    Ok(ExitCode::SUCCESS)
}
