//! The switches of planning and review.

use serde_json::{Value, json};

use super::{Call, Failure, Operation};
use crate::processors::query::GetSettings;

/// Operations that refuse while `features.KEY` is off, in the workspace or in the config file. An
/// empty answer would pass for a clean one.
pub fn behind<const N: usize>(key: &'static str, operations: [Operation; N]) -> Vec<Operation> {
    let check = move |call: &Call| {
        let stored =
            call.rows::<Value>(&GetSettings::default())?.pop().map(|mut it| it["inForce"].take());
        if stored
            .into_iter()
            .chain([json!(call.api.config.settings)])
            .any(|it| it["features"][key] == false)
        {
            return Err(Failure::off(format!(
                "this is switched off by features.{key}; set that and run `portent config apply`"
            )));
        }
        Ok(())
    };
    let guarded = |Operation { signature, body, run, is_a_tool }| Operation {
        signature,
        body,
        is_a_tool,
        run: Box::new(move |call| check(call).and_then(|()| run(call))),
    };
    operations.map(guarded).into()
}
