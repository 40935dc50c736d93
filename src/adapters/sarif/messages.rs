//! A result's message, by section 3.11 of SARIF 2.1.0.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::adapters::fields::Fields;
use crate::text::pattern;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{|\}\}|\{(\d+)\}"));
/// A link leads to one of the result's locations, by its number, or to an address.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?<before>^|[^\w\\])\[(?<text>(?:\\.|[^\[\]\\])+)\]\((?:\d+|(?<address>\w+:[^\s)]+))\)",
    )
});

/// The message with its arguments filled in. One that is only an id is looked up in the `rule`, and
/// then in the `components`.
pub fn filled(message: &Value, rule: &Value, components: &[&Value]) -> Option<String> {
    let looked_up = || {
        let (id, all) =
            (message.text("id")?, components.iter().map(|it| it.at("globalMessageStrings")));
        [rule.at("messageStrings")]
            .into_iter()
            .chain(all)
            .find_map(|it| it.get(&id)?.first(&["text"]))
    };
    let (own, arguments) = (message.first(&["text"]), message.names("arguments", ""));
    let fill = |found: &Captures| match found.get(1) {
        Some(number) => number
            .as_str()
            .parse()
            .ok()
            .and_then(|it: usize| arguments.get(it))
            .map_or(&found[0], |it| it)
            .to_owned(),
        None => found[0][..1].to_owned(),
    };
    match own {
        // Few tools double the braces of a text that has no placeholder.
        Some(text) if !message.has("arguments") => Some(text),
        own => Some(
            PLACEHOLDER
                .replace_all(&own.or_else(looked_up).or(message.first(&["markdown"]))?, fill)
                .into(),
        ),
    }
}

pub fn without_link_markup(text: &str) -> String {
    let plain = |link: &Captures| {
        let address =
            link.name("address").map(|it| format!(" ({})", it.as_str())).unwrap_or_default();
        format!(
            "{}{}{address}",
            &link["before"],
            link["text"].replace("\\[", "[").replace("\\]", "]")
        )
    };
    LINK.replace_all(text, plain).into()
}
