//! Task types, in one spelling each.

/// Stands for no task type, where one must be written.
pub const NONE: &str = "*";

/// Each standard type with the words that mean it. For labels, the first type that matches wins.
const STANDARD: [(&str, &[&str]); 6] = [
    ("bugfix", &["bug", "bugfix", "bug-fix"]),
    ("feature", &["feat", "feature"]),
    ("refactor", &["refactor"]),
    ("docs", &["doc", "docs", "documentation"]),
    ("test", &["test", "tests", "testing"]),
    ("chore", &["chore"]),
];

/// The standard type that `word` means, or else the word itself in lower case.
pub fn from_word(word: &str) -> String {
    let word = word.to_lowercase();
    let standard = STANDARD.iter().find(|(_, words)| words.contains(&word.as_str()));
    standard.map_or(word, |(name, _)| (*name).to_owned())
}

/// The standard type that a whole word in any of the labels means.
pub fn from_labels(labels: &[String]) -> Option<String> {
    let text = labels.join(" ").to_lowercase();
    let words = || text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let standard = STANDARD.iter().find(|(_, meaning)| words().any(|word| meaning.contains(&word)));
    standard.map(|(name, _)| (*name).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_match_by_whole_words_and_a_bug_comes_first() {
        let of = |labels: &[&str]| {
            from_labels(&labels.iter().map(|it| it.to_string()).collect::<Vec<_>>())
        };
        assert_eq!(of(&["docs", "Type: Bug"]).as_deref(), Some("bugfix"));
        assert_eq!(of(&["debug", "docker", "test_case"]), None);
    }
}
