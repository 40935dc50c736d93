//! Separates what an issue's author says from the code, logs and template around it.

use crate::text::pattern;
use std::sync::LazyLock;

use regex::Regex;

/// Templates leave their instructions in comments.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->"));
/// A code fence in Markdown or JIRA markup.
static FENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"```|\{code(?::[^}]*)?\}|\{noformat\}"));
static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://[^\s)\]>]+"));
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.?!]\s+\p{Lu}"));
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[-*+]|\d+[.)])\s"));
static NUMBERED_STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d+[.)]\s"));
/// Headings, quotations and checkboxes: the words of a template or of someone else.
static NOT_THE_AUTHORS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:#{1,6}\s|h[1-6]\.\s|> |[-*] \[[ xX]\]|\*\*[^*]+\*\*:?$|__[^_]+__:?$|[-=]{3,}$)")
});
/// What a template leaves where its author wrote nothing.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)^(?: _?no\sresponse_?$ | (?:n/?a|none|-+)\.?$ | a\sclear\sand\sconcise\s | if\sapplicable,\sadd\s
          | add\sany\sother\scontext | steps\sto\sreproduce[\w\s]*:?$ | \d\.(?:\s[\w\s]*'\.{3,}'|\ssee\serror)?$ ) | \[e\.g\.[^\]]*\]$",
    )
});
/// Trackers without Markdown leave code unfenced.
static CODE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x)^(?: >>> | \$\s | In\s\[\d | Out\[\d | Traceback\s\( | File\s" | at\s\S+\( | [\w.]+(?:Error|Exception|Warning):
          | (?:def|class|fn|func|function)\s\w+\s?[(:{] | import\s[\w.]+(?:\sas\s\w+)?;?$ | from\s[\w.]+\simport\s
          | [\w.\[\]]+\s=\s | [\w.]+\(.*\)$ | (?:SELECT|INSERT|CREATE|ALTER)\s ) | [{}]$ | \);$"#,
    )
});

#[derive(Default)]
pub struct Prose {
    pub sentences: Vec<String>,
    pub headings: Vec<String>,
    pub code_bytes: usize,
    pub numbered_steps: usize,
}

impl Prose {
    pub fn of(body: &str) -> Self {
        let mut prose = Self::default();
        let mut paragraph = String::new();
        let mut in_fence = false;
        for line in COMMENT.replace_all(body, "").lines() {
            let text = if PLACEHOLDER.is_match(line.trim()) { "" } else { line.trim() };
            let is_fence = text.starts_with("~~~") || FENCE.find_iter(text).count() % 2 == 1;
            let is_item = LIST_ITEM.is_match(text);
            let is_indented = !is_item && (line.starts_with('\t') || line.starts_with("    "));
            let is_code = in_fence || is_fence || is_indented || CODE_LINE.is_match(text);
            let is_aside = !is_code && NOT_THE_AUTHORS.is_match(text);
            in_fence ^= is_fence;

            // A line that starts in lower case continues a hard-wrapped sentence.
            if is_code || is_aside || !text.starts_with(char::is_lowercase) {
                prose.add_paragraph(&std::mem::take(&mut paragraph));
            }
            if is_code {
                prose.code_bytes += if is_fence { 0 } else { text.len() };
            } else if is_aside {
                prose.headings.push(text.to_owned());
            } else {
                prose.numbered_steps += usize::from(NUMBERED_STEP.is_match(text));
                paragraph.extend([" ", text]);
            }
        }
        prose.add_paragraph(&paragraph);
        prose
    }

    /// False only on clear evidence: mostly other letters, or many words and almost none of the
    /// commonest English ones.
    pub fn is_english(&self, title: &str) -> bool {
        const COMMON: [&str; 20] = [
            "and", "are", "be", "but", "for", "from", "if", "is", "it", "not", "of", "on",
            "should", "that", "the", "this", "to", "we", "when", "with",
        ];
        let text = || self.sentences.iter().map(String::as_str).chain([title]);
        let (latin, other): (Vec<_>, Vec<_>) =
            text().flat_map(str::chars).filter(|it| it.is_alphabetic()).partition(char::is_ascii);
        let words = || {
            text().flat_map(str::split_whitespace).filter(|it| it.chars().all(char::is_alphabetic))
        };
        let common =
            words().filter(|word| COMMON.iter().any(|it| it.eq_ignore_ascii_case(word))).count();
        let is_foreign = other.len() > latin.len() / 2 || words().count() >= 20;
        !is_foreign || common * 25 > words().count()
    }

    fn add_paragraph(&mut self, paragraph: &str) {
        let paragraph = LINK.replace_all(paragraph, "(link)");
        let ends = SENTENCE_END.find_iter(&paragraph).map(|found| found.start() + 1);
        let mut start = 0;
        for end in ends.chain([paragraph.len()]) {
            let sentence = paragraph[start..end].trim();
            if !sentence.is_empty() {
                self.sentences.push(sentence.to_owned());
            }
            start = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_comments_and_headings_are_not_prose() {
        let prose = Prose::of(
            "### What happened?\r\n<!-- Maybe add logs? -->\r\nIt fails when the\r\ncart is empty. Why?\r\n\
             ```\r\nmaybe = None\r\n```\r\ntotal = price(cart)\r\n",
        );
        assert_eq!(prose.sentences, ["It fails when the cart is empty.", "Why?"]);
        assert_eq!(prose.code_bytes, "maybe = None".len() + "total = price(cart)".len());
    }
}
