//! What part some code plays: by the words of its path or, failing that, by a decision.

use crate::events::{DecisionContext, DecisionRequest, Evidence, Family};

/// In the order of the options of `architecture_fallback`.
const WORDS: [&str; 6] = [
    "auth authentication authenticate authorize login logout oauth jwt password credential permission bcrypt",
    "db database store storage repository dao persistence persist migration model sql sqlite3 sqlalchemy sqlx prisma insert save",
    "api route router handler controller endpoint http response respond flask fastapi express axum",
    "validation validator validate schema sanitize pydantic zod",
    "service workflow job worker scheduler task orchestrator orchestrate usecase cli celery",
    "ui view component page template render widget html react jinja2",
];

/// Parts a name at its separators and at the humps of camel case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((last.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        last = letter;
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn role_of(word: &str) -> Option<&'static str> {
    let singular = word
        .strip_suffix("ies")
        .map_or(word.trim_end_matches('s').to_owned(), |stem| format!("{stem}y"));
    let place =
        WORDS.iter().position(|all| all.split(' ').any(|it| it == word || it == singular))?;
    Some(Family::ArchitectureFallback.options()[place])
}

/// The rule: the role of the last word of the path that has one.
pub fn of_path(path: &str) -> Option<&'static str> {
    words(path).iter().rev().find_map(|word| role_of(word))
}

/// The question for a path that the rule cannot place. `names` are what it defines and imports.
pub fn question<'a>(
    repo: &str,
    path: &str,
    names: impl Iterator<Item = &'a String>,
) -> DecisionRequest {
    let hints =
        Vec::from_iter(names.flat_map(|name| words(name)).filter_map(|word| role_of(&word)));
    // One stray word is not yet a whole hint.
    let share =
        |role| hints.iter().filter(|&&it| it == role).count() as f64 / hints.len().max(2) as f64;
    let hinted = Family::ArchitectureFallback
        .options()
        .iter()
        .map(|&role| (format!("role_hint_{role}"), share(role)));
    let evidence = hinted.filter(|it| it.1 > 0.0).chain([("haile_abstained".into(), 1.0)]);
    DecisionRequest {
        repo: repo.into(),
        decision: Family::ArchitectureFallback,
        context: Some(DecisionContext {
            file_path: Some(path.into()),
            ..DecisionContext::default()
        }),
        evidence: evidence
            .map(|(feature, value)| Evidence {
                id: feature.clone(),
                kind: "architecture".into(),
                feature,
                value,
            })
            .collect(),
        ..DecisionRequest::default()
    }
}
