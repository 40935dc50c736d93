//! The nine built-in templates, and a workspace's own.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Context;
use crate::events::{Pipeline, TemplateChange};
use crate::processors::contract::{Projections, Result, Verdict, refuse};
use crate::processors::projections::StoreError;

macro_rules! files {
    ($($name:literal),*) => { [$(include_str!(concat!("../../../templates/", $name, ".json"))),*] };
}

static BUILT_IN: LazyLock<Templates> = LazyLock::new(|| {
    let texts = files!(
        "fast",
        "hotfix",
        "standard",
        "tdd",
        "full",
        "enterprise",
        "autonomous",
        "deployed",
        "cost-aware"
    );
    texts
        .map(|text| Pipeline::parse(text).expect("a valid template"))
        .map(|it| (it.name.clone(), it))
        .into()
});

pub type Templates = BTreeMap<String, Pipeline>;

/// A template that the workspace added, as JSON, keyed by its name.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OwnTemplate(String);

pub fn on_change(cx: &mut Context, change: &TemplateChange) -> Result<Verdict> {
    if change.pipeline.is_none() && cx.state.get::<OwnTemplate>(&change.name)?.is_none() {
        let reason = format!(
            "the workspace has added no template {:?}, and a built-in one cannot be removed",
            change.name
        );
        return refuse("name", reason);
    }
    cx.state.set(&change.name, change.pipeline.clone().map(OwnTemplate)).map(|()| Verdict::Applied)
}

pub fn all(state: &mut Projections) -> Result<Templates> {
    let mut templates = BUILT_IN.clone();
    for found in state.scan::<OwnTemplate>(())? {
        let (name, pipeline) = (found.key.0, Pipeline::parse(&found.row.0).map_err(StoreError)?);
        templates.insert(name.clone(), Pipeline { name, ..pipeline });
    }
    Ok(templates)
}
