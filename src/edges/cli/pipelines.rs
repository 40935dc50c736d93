//! `templates` and `pipeline`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::args::{PipelineCommand, PipelineFile, TemplateCommand};
use super::event_format::text;
use super::sections::{Sections, entries, texts};
use super::tables::Shown::{Text, TextOr, Title};
use super::target::Context;
use super::{Usage, call, exit_code, files, tables, terminal};

pub fn templates(context: &Context, command: Option<TemplateCommand>) -> Result<ExitCode> {
    let listed = |name: Option<&String>| -> Result<Vec<Value>> {
        let lines = call::list(context, "list_templates", json!({ "template": name }))?;
        lines.iter().map(|line| Ok(serde_json::from_str(line)?)).collect()
    };
    match command {
        None => tables::print_rows(
            context,
            &[("TEMPLATE", "name", Text), ("FOR", "description", Title)],
            &listed(None)?,
        )?,
        Some(TemplateCommand::Show { name }) => {
            let unknown =
                || Usage(format!("there is no template {name:?}; `portent templates` lists them"));
            Sections::print(context, &listed(Some(&name))?.pop().ok_or_else(unknown)?, describe)?
        }
        Some(TemplateCommand::Add { name, pipeline }) => {
            call::tell(
                context,
                "set_template",
                json!({ "name": name, "pipeline": pipeline.read()? }),
            )?;
            terminal::note(&format!("The template {name} is recorded."));
        }
        Some(TemplateCommand::Remove { name }) => {
            call::tell(context, "set_template", json!({ "name": name }))?;
            terminal::note(&format!("The workspace's own template {name} is removed."));
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl PipelineFile {
    fn read(&self) -> Result<Value> {
        files::document(&self.file)
    }
}

pub fn edit(context: &Context, command: PipelineCommand) -> Result<ExitCode> {
    let edited = match command {
        PipelineCommand::Validate(pipeline) => {
            let validity =
                call::ask(context, "validate_pipeline", json!({ "pipeline": pipeline.read()? }))?;
            Sections::print(context, &validity, |page, it| {
                page.section("Faults", texts(&it["faults"]))
            })
            .or_else(super::unless_closed_pipe)?;
            terminal::note(if validity["valid"] == true {
                "The pipeline is valid."
            } else {
                "The pipeline is not valid."
            });
            return Ok(exit_code(validity["valid"] == true));
        }
        PipelineCommand::Insert { pipeline, stage, after } => {
            let stage = if stage.trim_start().starts_with('{') {
                serde_json::from_str(&stage)
                    .map_err(|fault| Usage(format!("the stage is not valid JSON: {fault}")))?
            } else {
                json!({ "id": stage })
            };
            call::ask(
                context,
                "insert_stage",
                json!({ "pipeline": pipeline.read()?, "stage": stage, "after": after }),
            )?
        }
        PipelineCommand::Downgrade { pipeline, from, to } => call::ask(
            context,
            "downgrade_pipeline",
            json!({ "pipeline": pipeline.read()?, "from": from, "to": to }),
        )?,
    };
    if context.global.json {
        writeln!(io::stdout(), "{edited}")
    } else {
        writeln!(io::stdout(), "{edited:#}")
    }?;
    Ok(ExitCode::SUCCESS)
}

pub fn describe(page: &mut Sections, pipeline: &Value) {
    let row = |stage: &Value| {
        let model = [&stage["config"], stage, &pipeline["defaults"]]
            .into_iter()
            .find_map(|it| it.get("model"));
        let others = stage["config"].as_object().into_iter().flatten().filter(|it| it.0 != "model");
        let settings = Vec::from_iter(others.map(|(key, value)| format!("{key} {}", text(value))));
        json!({ "id": stage["id"], "model": model, "gate": stage["gate"], "settings": settings })
    };
    let rows = Vec::from_iter(
        entries(&pipeline["stages"]).iter().filter(|it| it["enabled"] == true).map(row),
    );
    let columns = [
        ("STAGE", "id", Text),
        ("MODEL", "model", TextOr("any")),
        ("GATE", "gate", Text),
        ("SETTINGS", "settings", Text),
    ];
    page.columns(&text(&pipeline["name"]), &columns, &rows);
}
