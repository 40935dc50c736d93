//! `architecture build`, `show`, `history`, `validate` and `evolve`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::args::{ArchitectureCommand, Limit};
use super::columns;
use super::event_format::text;
use super::sections::{Sections, entries, texts};
use super::tables::Shown::Text;
use super::target::Context;
use super::{call, exit_code, files, tables, terminal, unless_closed_pipe};
use crate::events::NO_REPO;
use crate::text::count;

pub fn run(context: &Context, command: ArchitectureCommand) -> Result<ExitCode> {
    let version = match command {
        ArchitectureCommand::Build { force, checkout } => call::consult(
            context,
            "build_architecture",
            json!({ "repo": checkout.find_repo(context)?, "force": force }),
        )?,
        ArchitectureCommand::Show(checkout) => {
            call::ask(context, "get_architecture", json!({ "repo": checkout.find_repo(context)? }))?
        }
        ArchitectureCommand::History(checkout) => {
            let versions = call::list(
                context,
                "list_architectures",
                json!({ "repo": checkout.find_repo(context)? }),
            )?;
            return tables::show_rows(
                context,
                columns::ARCHITECTURES,
                &versions,
                Limit { limit: Some(0) },
            );
        }
        ArchitectureCommand::Evolve { summary, file, place, allow, forbid, checkout } => {
            let named = |pairs: Vec<(String, String)>, [first, second]: [&str; 2]| {
                Value::from_iter(pairs.into_iter().map(|(a, b)| json!({ first: a, second: b })))
            };
            let given = json!({
                "repo": checkout.find_repo(context)?,
                "summary": summary,
                "architecture": file.as_deref().map(files::document).transpose()?,
                "place": named(place, ["layer", "path"]),
                "allow": named(allow, ["from", "to"]),
                "forbid": named(forbid, ["from", "to"]),
            });
            call::tell(context, "evolve_architecture", given)?
        }
        ArchitectureCommand::Validate { source, all, file, sarif } => {
            // With a file, nothing is looked up, so a job in CI needs no data and no name.
            let repo = if file.is_some() {
                NO_REPO.to_owned()
            } else {
                source.checkout.find_repo(context)?
            };
            let (architecture, diff) = (
                file.as_deref().map(files::document).transpose()?,
                (!all).then(|| source.read()).transpose()?,
            );
            let given = json!({ "repo": repo, "architecture": architecture, "diff": diff });
            return report(
                context,
                call::ask(&source.checkout.lend(context, &repo), "validate_architecture", given)?,
                sarif,
            );
        }
    };
    Sections::print(context, &version, describe)?;
    if let Some(failure) = version["analysisFailure"].as_str() {
        terminal::warning(&format!(
            "there are no patterns or conventions, since the analyst failed: {failure}"
        ));
    }
    if version["importsAgainst"].as_u64() > Some(0) {
        terminal::note(
            "Some of today's imports go against it; `portent architecture validate --all` lists them.",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(page: &mut Sections, it: &Value) {
    let heading =
        format!("{}, version {}: {}", text(&it["repo"]), it["version"], text(&it["summary"]));
    let columns = [
        ("LAYER", "name", Text),
        ("PATHS", "paths", Text),
        ("ROLE", "role", Text),
        ("RESTS ON", "uses", Text),
        ("MAY NOT IMPORT", "forbids", Text),
    ];
    page.columns(&heading, &columns, entries(&it["layers"]));
    page.section("Patterns", texts(&it["patterns"]));
    page.section("Conventions", texts(&it["conventions"]));
}

fn report(context: &Context, mut validation: Value, as_sarif: bool) -> Result<ExitCode> {
    let sarif =
        validation.as_object_mut().and_then(|it| it.shift_remove("sarif")).unwrap_or_default();
    let violations = entries(&validation["violations"]);
    // As compilers write them, which editors and CI can link to the line.
    let line = |it: &Value| {
        let level = if it["severity"] == "high" { "error" } else { "warning" };
        terminal::plain(&format!(
            "{}:{}: {level}: {} [{}]",
            text(&it["filePath"]),
            it["line"],
            text(&it["message"]),
            text(&it["rule"])
        )) + "\n"
    };
    let printed = match (as_sarif, context.global.json) {
        (true, true) => format!("{sarif}\n"),
        (true, false) => format!("{sarif:#}\n"),
        (false, true) => format!("{validation}\n"),
        (false, false) => violations.iter().map(line).collect(),
    };
    io::stdout().write_all(printed.as_bytes()).or_else(unless_closed_pipe)?;
    for placement in entries(&validation["placements"]) {
        let taken =
            placement["layer"].as_str().map_or("its direction is not checked".to_owned(), |it| {
                format!("by its role it is taken to be in {it}")
            });
        terminal::warning(&format!(
            "{} is in no layer, so {taken}; `portent architecture evolve --place` puts it in one",
            text(&placement["filePath"])
        ));
    }
    let checked = count(validation["importsChecked"].as_u64().unwrap_or(0), "import");
    let advice =
        violations.first().map(|it| format!(" {}", text(&it["suggestion"]))).unwrap_or_default();
    terminal::note(&format!(
        "Checked {checked}: {}.{advice}",
        count(violations.len(), "violation")
    ));
    Ok(exit_code(validation["passed"] == true))
}
