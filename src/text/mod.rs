//! Small helpers for words, paths and the sentences that Portent writes. The crate in `wasm/` compiles
//! this module too, so it imports nothing from the rest.

mod paths;
mod vocabulary;

use std::borrow::Cow;

pub use paths::{ROOT, clean_path, cleaned};
pub use vocabulary::Vocabulary;
pub(crate) use vocabulary::vocabulary;

/// A regular expression that is written in the source.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("a valid pattern")
}

/// At most `limit` characters, ending in an ellipsis if any were cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some((end, _)), Some(_)) => format!("{}…", text[..end].trim_end()).into(),
        _ => text.into(),
    }
}

/// "1 issue", "1,200 issues", "2 ambiguities".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let mut grouped = number.to_string();
    (1..grouped.len()).rev().skip(2).step_by(3).for_each(|place| grouped.insert(place, ','));
    match noun.strip_suffix('y') {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{grouped} {stem}ies"),
        None => format!("{grouped} {noun}s"),
    }
}

/// A share from 0 to 1 as a whole percentage.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A measurement of any size, to about three significant digits.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size != 0.0 && !(1e-4..1e12).contains(&size) {
        return format!("{value:.2e}");
    }
    let decimals = (2.0 - libm::floor(libm::log10(size))).clamp(0.0, 6.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 {
        return text;
    }
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// The known word that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 2)
        .map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate))
        .filter(|&(distance, _)| distance <= 2 && distance * 2 < word.len())
        .min()
        .map(|(_, candidate)| candidate)
}

/// Whether two names differ only in letter case and separators, as `issueId` and `ISSUE_ID` do.
pub fn same_word(left: &str, right: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes()
            .filter(|byte| !matches!(byte, b'_' | b'-' | b' '))
            .map(|byte| byte.to_ascii_lowercase())
    }
    letters(left).eq(letters(right))
}

/// The entries of a list like `feature, auth`.
pub fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|it| !it.is_empty())
}

/// Whether `text` holds `name` whole: `cart.py` is not in `shopping_cart.py`, nor `a.c` in `a.cpp`.
pub fn has_word(text: &str, name: &str) -> bool {
    let continues =
        |letter: Option<char>| letter.is_some_and(|it| it.is_alphanumeric() || "_-".contains(it));
    text.match_indices(name).any(|(start, _)| {
        !continues(text[..start].chars().next_back())
            && !continues(text[start + name.len()..].chars().next())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_counts_characters_not_bytes() {
        assert_eq!(shorten("héllo", 5), "héllo");
        assert_eq!(shorten("héllo!", 5), "héll…");
    }

    #[test]
    fn numbers_keep_three_digits_at_any_size() {
        let shown = [0.0, 45.2, 0.41267, 120_000.0, -3.0, 1e20, 100.0].map(number);
        assert_eq!(shown, ["0", "45.2", "0.413", "120000", "-3", "1.00e20", "100"]);
    }

    #[test]
    fn nouns_agree_with_their_counts() {
        assert_eq!(count(1, "ambiguity"), "1 ambiguity");
        assert_eq!(count(0, "ambiguity"), "0 ambiguities");
        assert_eq!(count(1200, "issue"), "1,200 issues");
        assert_eq!([100, 1_234_567].map(|it| count(it, "byte")), ["100 bytes", "1,234,567 bytes"]);
    }
}
