//! `replay --verify`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::target::Context;
use super::{Usage, exit_code, terminal};
use crate::events::json;
use crate::runtime::Verification;
use crate::text::count;

pub fn verify(context: &Context) -> Result<ExitCode> {
    let log = context.open_to_read()?.ok_or_else(|| Usage(context.no_data()))?;
    let bar = terminal::progress_bar("Replaying", Some(1));
    let result = log.verify(&mut |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    })?;
    bar.finish_and_clear();

    let Verification { events, outputs, rows, differences, ref examples } = result;
    let replayed = format!(
        "Replayed {} into {} and {}",
        count(events, "event"),
        count(outputs, "output"),
        count(rows, "row")
    );
    let text = match differences {
        _ if context.global.json => json::line(&result),
        0 => format!("{replayed}: all equal the live ones."),
        _ => examples.iter().fold(
            format!("{replayed}, and found {}:", count(differences, "difference")),
            |text, it| format!("{text}\n  {}", terminal::plain(it)),
        ),
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(exit_code(differences == 0))
}
