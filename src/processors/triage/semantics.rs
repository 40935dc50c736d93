//! The unknowns, ambiguities and risks in an issue's text, found by rules for English.
//!
//! Each comes with the words that it rests on, so that a reader can check it against the issue.

use std::sync::LazyLock;

use regex::{Match, Regex};

use super::prose::{Prose, pattern};
use crate::text::{count, shorten};

/// A description shorter than this, in bytes and with no code, is about one line.
const ONE_LINE_BYTES: usize = 80;

/// Whole words, in any letter case. A space in `source` stands for itself.
fn words(source: &str) -> Regex {
    pattern(&format!(r"(?i)(?-u:\b)(?:{source})(?-u:\b)"))
}

static EXPECTATION: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "should(?:n.t)?|expect(?:s|ed|ing)?|instead|must|needs? to|wants?|would (?:like|be)|propos(?:e|al|ed)|\
         suggest(?:ion|ed)?|ought|supposed to|acceptance|so that|rather than|desired|fix(?:ed)? (?:is|by)",
    )
});
static INLINE_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"`|[A-Za-z]\([^s]|[A-Za-z]=[^ ]| --[a-z]"));
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"`[^`]+`|[A-Za-z]_[A-Za-z]|[a-z][A-Z][a-z]|[A-Za-z]{2}\.[A-Za-z]{2}|[A-Za-z]\(\)")
});
static ADMITTED_UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "(?:not sure|unsure|unclear|not clear|no idea|(?:don.?t|do not) (?:know|understand)) \
         (?:why|how|what|where|which)|(?:can.?t|cannot|could ?n.t|unable to) (?:reproduce|figure out)|\
         for some reason|needs? (?:more |further )?investigation|to be (?:decided|determined)|TBD",
    )
});
static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "maybe|perhaps|(?:not sure|unsure|unclear|(?:don.?t|do not) know) (?:if|whether|about)|I wonder|\
         I guess|alternatively|an(?:other)? (?:option|alternative)|(?:option|alternative) [2B]|\
         (?:we|you|one) (?:could|can|should) either|should either|or something|somehow|and so on|\
         open to (?:suggestions|ideas)|up for (?:debate|discussion)",
    )
});

/// Each kind of risk, whether it alone should bring in a person, and the words that show it.
static RISKS: LazyLock<Vec<(&str, bool, Regex)>> = LazyLock::new(|| {
    let kinds = [
        (
            "a security weakness",
            true,
            "vulnerabilit(?:y|ies)|CVE-[0-9]+|(?:SQL|command|code|header) injection|XSS|remote code execution|\
             privilege escalation|auth(?:entication|orization)? bypass|security (?:issue|risk|hole|flaw|bug|problem)|\
             (?:leak|expos)(?:e?s|ed|ing)? (?:the |user |their )?(?:password|secret|credential|token|API key)s?|\
             (?:password|secret|credential|token|API key)s? (?:is |are |gets? )?(?:leak(?:s|ed)?|logged|exposed)",
        ),
        (
            "loss of data",
            true,
            "data (?:loss|corruption)|los(?:s of|es|ing) (?:user |customer )?data|data (?:is|are|gets?|was) \
             (?:lost|corrupted)|corrupts? (?:the )?(?:data|database)",
        ),
        (
            "access control",
            false,
            "authentication|authorization|OAuth2?|permissions?|passwords?|encryption",
        ),
        ("money", false, "payments?|billing|refunds?|invoices?"),
        ("stored data", false, "migrations?|schema changes?|backfill"),
        ("concurrency", false, "race conditions?|deadlocks?|thread.?safe(?:ty)?|concurrent(?:ly)?"),
        (
            "compatibility",
            false,
            "breaking change|backwards?.?(?:in)?compatib(?:le|ility)|deprecat(?:e|ed|ion)",
        ),
        ("performance", false, "performance|memory leak|out of memory|too slow|slowdown"),
        (
            "a fault that comes and goes",
            false,
            "flaky|intermittent(?:ly)?|non.?deterministic|sporadic(?:ally)?",
        ),
        (
            "a wide change",
            false,
            "refactor(?:ing)?|rewrite|redesign|overhaul|everywhere|across (?:all|the codebase)",
        ),
    ];
    kinds.into_iter().map(|(kind, is_grave, source)| (kind, is_grave, words(source))).collect()
});

pub struct Risk {
    pub kind: &'static str,
    pub is_grave: bool,
    pub quote: String,
}

pub struct Semantics {
    /// Facts that are missing, each as a clause.
    pub unknowns: Vec<String>,
    /// Quotations that leave a question or a choice open.
    pub ambiguities: Vec<String>,
    /// Each kind at most once.
    pub risks: Vec<Risk>,
}

impl Semantics {
    pub fn of(title: &str, body: &str, names_a_system: bool) -> Self {
        let prose = Prose::of(body);
        let sentences =
            || std::iter::once(title.trim()).chain(prose.sentences.iter().map(String::as_str));
        let mut unknowns = omissions(title, &prose, names_a_system);
        let mut ambiguities = Vec::new();
        for sentence in sentences() {
            if let Some(found) = ADMITTED_UNKNOWN.find(sentence) {
                unknowns.push(format!("it says {}", quote(sentence, Some(found))));
            } else if let Some(found) = HEDGE.find(sentence) {
                ambiguities.push(quote(sentence, Some(found)));
            } else if sentence.ends_with('?') && sentence.split_whitespace().count() >= 4 {
                ambiguities.push(quote(sentence, None));
            }
        }
        let risks = RISKS.iter().filter_map(|&(kind, is_grave, ref words)| {
            let quote = sentences().find_map(|it| Some(quote(it, Some(words.find(it)?))))?;
            Some(Risk { kind, is_grave, quote })
        });
        Self { risks: risks.collect(), unknowns, ambiguities }
    }

    /// 0.4 f(unknowns) + 0.35 f(ambiguities) + 0.25 f(risks), where f(n) = 1 − e^(−0.3 n).
    pub fn complexity(&self) -> f64 {
        let saturating = |count: usize| 1.0 - libm::exp(-(count as f64) * 0.3);
        saturating(self.unknowns.len()) * 0.4
            + saturating(self.ambiguities.len()) * 0.35
            + saturating(self.risks.len()) * 0.25
    }

    /// "2 unknowns, 1 ambiguity and 1 risk (concurrency)".
    pub fn tally(&self) -> String {
        let kinds: Vec<_> = self.risks.iter().map(|risk| risk.kind).collect();
        let named =
            if kinds.is_empty() { String::new() } else { format!(" ({})", kinds.join(", ")) };
        let (unknowns, ambiguities) =
            (count(self.unknowns.len(), "unknown"), count(self.ambiguities.len(), "ambiguity"));
        format!("{unknowns}, {ambiguities} and {}{named}", count(kinds.len(), "risk"))
    }
}

/// What a good issue has and this one lacks.
fn omissions(title: &str, prose: &Prose, names_a_system: bool) -> Vec<String> {
    let said = || prose.sentences.iter().map(String::as_str);
    let has_code = prose.code_lines > 0;
    let mut missing = Vec::new();
    if !has_code && said().map(str::len).sum::<usize>() < ONE_LINE_BYTES {
        missing.push(if prose.sentences.is_empty() {
            "it has no description"
        } else {
            "its description is one short line"
        });
    }
    if !has_code && prose.numbered_steps < 2 && !said().any(|it| INLINE_CODE.is_match(it)) {
        missing.push("it shows no example, error output or steps");
    }
    let headings = prose.headings.iter().map(String::as_str);
    if !has_code && !said().chain(headings).chain([title]).any(|it| EXPECTATION.is_match(it)) {
        missing.push("it does not say what the result should be");
    }
    if !has_code && !names_a_system && !said().chain([title]).any(|it| IDENTIFIER.is_match(it)) {
        missing.push("it names no file, module or symbol");
    }
    missing.into_iter().map(str::to_owned).collect()
}

/// The sentence in quotation marks, cut down to the part around `found` if it is long.
fn quote(sentence: &str, found: Option<Match>) -> String {
    const LENGTH: usize = 110;
    const LEAD_IN_BYTES: usize = 40;
    let focus =
        found.map_or(sentence.len().saturating_sub(LENGTH - LEAD_IN_BYTES), |it| it.start());
    let earliest = sentence.floor_char_boundary(focus.saturating_sub(LEAD_IN_BYTES));
    if sentence.len() <= LENGTH || earliest == 0 {
        return format!("\"{}\"", shorten(sentence, LENGTH));
    }
    let rest = &sentence[earliest..];
    let from_a_word =
        rest.split_once(' ').filter(|(cut, _)| cut.len() < LEAD_IN_BYTES).map_or(rest, |it| it.1);
    format!("\"…{}\"", shorten(from_a_word, LENGTH))
}
