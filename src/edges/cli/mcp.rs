//! `mcp`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::target::{Context, Holder};
use crate::edges::analysts::timers::TimerService;
use crate::edges::api::Api;
use crate::edges::mcp::Tools;

pub fn run(context: &Context, repo: Option<String>, persona: Option<String>) -> Result<ExitCode> {
    let (analyst, embedder) = (context.analyst()?.map(Arc::new), context.embedder()?);
    let (workspace, context) = (context.workspace().to_owned(), context.clone());
    let open = move || {
        let holder = context.holder()?;
        let is_alone = matches!(holder, Holder::ThisProcess(_)) && context.global.brokers.is_none();
        let mut api =
            Api::new(context.open_held(holder)?.into(), context.config.clone(), embedder.clone());
        api.timers = is_alone.then(|| TimerService::new(analyst.clone()).into());
        api.worktree = Some(".".into());
        Ok(api)
    };
    Tools { open: Arc::new(open), workspace, repo, persona }.serve().map(|()| ExitCode::SUCCESS)
}
