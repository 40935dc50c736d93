//! Runs one of the API's operations for a command, so that the two cannot differ.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value};

use super::event_format::text;
use super::target::Context;
use super::{Usage, terminal};
use crate::edges::analysts::Analyst;
use crate::edges::api::{Answer, Api, Arguments, Call, Caller, Failure, NOTHING, OPERATIONS};
use crate::runtime::Log;

/// Calls an operation that changes nothing. `given` holds its parameters and its body.
pub fn ask(context: &Context, name: &str, given: Value) -> Result<Value> {
    run(context, context.open_or_empty()?, None, name, given)
}

/// Calls one that may record something.
pub fn tell(context: &Context, name: &str, given: Value) -> Result<Value> {
    run(context, context.open_to_write()?.into(), None, name, given)
}

/// As [`tell`], where a refusal is the command's own "no": it is printed, and there is no answer.
pub fn try_to(context: &Context, name: &str, given: Value) -> Result<Option<Value>> {
    if context.replayed.get().is_some() {
        bail!(Usage("a replay records nothing".into()));
    }
    match answer(context, context.open_to_write()?.into(), None, name, given) {
        Err(Failure { error, status: 409, .. }) => {
            terminal::error(&error);
            Ok(None)
        }
        answer => parsed(answer).map(Some),
    }
}

/// Calls one that may also use the analyst.
pub fn consult(context: &Context, name: &str, given: Value) -> Result<Value> {
    let analyst = context.analyst()?.map(Arc::new);
    run(context, context.open_to_write()?.into(), analyst, name, given)
}

/// Every item of an operation that answers in pages, as lines of JSON.
pub fn list(context: &Context, name: &str, mut given: Value) -> Result<Vec<String>> {
    let (log, mut all) = (context.open_or_empty()?, Vec::new());
    loop {
        (given["offset"], given["limit"]) = (all.len().into(), 200.into());
        match run(context, log.clone(), None, name, given.clone())?["items"].as_array() {
            Some(items) if !items.is_empty() => all.extend(items.iter().map(Value::to_string)),
            _ => return Ok(all),
        }
    }
}

fn run(
    context: &Context,
    log: Arc<dyn Log>,
    analyst: Option<Arc<Analyst>>,
    name: &str,
    given: Value,
) -> Result<Value> {
    parsed(answer(context, log, analyst, name, given))
}

fn answer(
    context: &Context,
    log: Arc<dyn Log>,
    analyst: Option<Arc<Analyst>>,
    name: &str,
    given: Value,
) -> Answer {
    let operation =
        OPERATIONS.iter().find(|it| it.signature.name == name).expect("a known operation");
    let given =
        given.as_object().cloned().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let (body, parameters): (Map<_, _>, _) = given.partition(|(name, _)| {
        operation.body.is_some() && operation.signature.parameters.iter().all(|it| it.name != name)
    });
    let mut api = Api::new(log, context.config.clone(), None);
    api.analyst = analyst;
    let texts = parameters.into_iter().map(|(name, value)| (name, text(&value)));
    Arguments::read(&operation.signature.parameters, texts).and_then(|arguments| {
        (operation.run)(&Call {
            api: &api,
            caller: &Caller::LOCAL,
            workspace: context.workspace(),
            arguments,
            body,
        })
    })
}

fn parsed(answer: Answer) -> Result<Value> {
    match answer {
        Ok(answer) if answer == NOTHING => Ok(Value::Null),
        Ok(answer) => Ok(serde_json::from_str(&answer)?),
        Err(Failure { error, status: ..500, .. }) => Err(Usage(error).into()),
        Err(Failure { error, .. }) => Err(anyhow!(error)),
    }
}
