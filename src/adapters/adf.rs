//! Atlassian Document Format as Markdown, so that the rules can tell code from prose in it.

use serde_json::Value;

use super::fields::Fields;

pub fn to_markdown(document: &Value) -> String {
    render(document).trim().to_owned()
}

/// A node of an unknown type still gives the text inside it.
fn render(node: &Value) -> String {
    let children = || node.list("content").into_iter().map(render);
    let inside = || children().collect::<String>();
    let attribute = |names: &[&str]| node.at("attrs").first(names).unwrap_or_default();
    let prefixed = |prefix: &str, rest: &str| {
        inside()
            .trim()
            .replace("\n\n", "\n")
            .replace('\n', &format!("\n{rest}"))
            .replacen("", prefix, 1)
    };
    match node["type"].as_str().unwrap_or_default() {
        "text" => {
            node.list("marks").into_iter().fold(node.text("text").unwrap_or_default(), marked)
        }
        "hardBreak" => "\n".to_owned(),
        "mention" | "emoji" | "status" => attribute(&["text", "shortName"]),
        "inlineCard" => attribute(&["url"]),
        "blockCard" | "embedCard" => attribute(&["url"]) + "\n\n",
        "date" => super::dates::instant(&attribute(&["timestamp"]))
            .map(|it| it.to_string())
            .unwrap_or_default(),
        "media" | "mediaInline" => "(attachment)".to_owned(),
        "rule" => "---\n\n".to_owned(),
        "heading" => {
            let level = node.at("attrs.level").as_u64().unwrap_or(1).clamp(1, 6);
            format!("{} {}\n\n", "#".repeat(level as usize), inside())
        }
        "codeBlock" => format!("```{}\n{}\n```\n\n", attribute(&["language"]), inside()),
        "blockquote" => prefixed("> ", "> ") + "\n\n",
        "listItem" | "taskItem" | "decisionItem" => prefixed("", "  ") + "\n",
        "bulletList" | "taskList" | "decisionList" => {
            children().map(|item| format!("- {item}")).collect::<String>() + "\n"
        }
        "orderedList" => {
            (1..).zip(children()).map(|(nth, item)| format!("{nth}. {item}")).collect::<String>()
                + "\n"
        }
        "tableRow" => {
            let cells: Vec<_> = children().map(|cell| cell.trim().replace('\n', " ")).collect();
            format!("| {} |\n", cells.join(" | "))
        }
        "expand" | "nestedExpand" => format!("{}\n\n{}", attribute(&["title"]), inside()),
        "paragraph" | "mediaSingle" | "mediaGroup" => inside() + "\n\n",
        "table" => inside() + "\n",
        _ => inside(),
    }
}

fn marked(text: String, mark: &Value) -> String {
    match (mark["type"].as_str(), mark.text("attrs.href")) {
        (Some("code"), _) => format!("`{text}`"),
        (Some("strike"), _) => format!("~~{text}~~"),
        (Some("link"), Some(target)) if target != text => format!("[{text}]({target})"),
        _ => text,
    }
}
