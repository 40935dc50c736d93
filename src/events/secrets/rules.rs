//! Where the keys and passwords in a text are.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

/// Secrets that their makers give a prefix, so that they can be found.
const PREFIXED: &str = r"gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{40,} | glpat-[\w-]{20,}
    | sk-(?:ant|proj|svcacct|admin)-[\w-]{20,} | sk-[A-Za-z0-9]{40,} | [sr]k_live_[A-Za-z0-9]{20,}
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | xox[abeprs]-[\w-]{20,} | hooks\.slack\.com/services/[\w/]{30,}
    | npm_[A-Za-z0-9]{36} | pypi-AgE[\w-]{40,} | hf_[A-Za-z0-9]{30,} | lin_api_[A-Za-z0-9]{30,} | ATATT3[\w=-]{40,}
    | eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}";

/// What may stand between the lines of a pasted private key: line breaks, escaped or not, and the
/// marks of a quotation, a comment or a concatenated string, and the times in a log.
const BETWEEN_LINES: &str =
    r#"(?: \\+[nr] | &gt; | <br\ ?/?> | // | \d{4}-\d\d-\d\d[T\ ][\d:.,]+Z? | [\s>"'`+,\#*|\\] )"#;

/// Quotes, brackets and emphasis and a remark, which may stand around a name.
const DECORATION: &str = r#"(?: [\\"'`*_\]\ \t] | </(?:b|strong|code)> | \ \([\w\ ]{1,20}\) )*"#;

const PASSWORD_WORDS: &str = "pass(?:word|wd|phrase) | pwd | [_-]pass";
const KEY_WORDS: &str = r"secret | token | session_?id | (?:account|app|api|access|secret|private|auth|master|signing|encryption)[\ _-]?key";

/// How much of a value is judged. The limit keeps the search linear in a long text with no spaces.
const JUDGED_BYTES: usize = 256;

fn compile(pattern: &str) -> Regex {
    let built = RegexBuilder::new(pattern).unicode(false).ignore_whitespace(true).build();
    built.expect("a valid pattern")
}

/// Matches a whole secret, or else the name that comes before one. It asks for no word boundary,
/// because in Avro the byte before a text can look like a letter.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(
        r#"(?<prefixed> {PREFIXED} )
        | (?<private_key> -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*-----
            (?: {BETWEEN_LINES}* (?: [A-Za-z0-9+/=]{{20,}} | [A-Za-z-]+:\ [\w,-]+ ) )+
            (?: {BETWEEN_LINES}* [A-Za-z0-9+/=]* {BETWEEN_LINES}* -----END\ [A-Z\ ]*----- )? )
        | (?i:authorization) [\\"'`*:=>,\]\ ]+ (?i:bearer|basic|token) \ + (?<header> [\w.~+/=-]{{12,}} )
        | ://[\w.%+-]*: (?<in_url> [^\s/@"'\\<>{{}}$\[] [^\s/"'\\<>{{}}]{{2,}} ) @
        | :// (?<login> [\w-]{{12,}} ) @
        | (?: --(?:[a-z]+-)* (?: token | secret | api-key ) \ +
            | (?<password_flag> --(?:[a-z]+-)*password\ + | \ (?:-u|--user)\ +[\w.@-]+:
              | (?:mysql|docker\ login) [^\n]{{0,80}}? \ -p\ ? )
            | (?: (?<password> (?i: {PASSWORD_WORDS} ) ) | (?i: {KEY_WORDS} ) )
              (?<suffix> (?: [_-][A-Za-z0-9]+ | [A-Z][a-z]+ | [0-9] )* )
              (?: {DECORATION} (?<separator> => | := | ==? | :\ ?&?[A-Za-z]+\ = | ::? | \| | > | \ is:?\  | \s*value\ ?[:=] )
                  (?: \*\* | __ | _\  | </(?:b|strong)> | [\ \t] | \r?\n | \\+[nrt] | ```[a-z]*\r?\n )*
                | (?<heading> \ *\r?\n\s* (?: ```[a-z]*\r?\n )? )
                | (?<argument> ["'],\ * | \( | \ + ) ) )"#
    ))
});

/// The end of a longer name that says its value is not the secret itself, as in `token_url`.
static HARMLESS_SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?: [_-] (?i: id | url | uri | endpoint | file | path | dir | name | env | field | type | class
            | hash | digest | sha[0-9]* | commit | version | ref | arn | at | expiry | expires )
          | Id | Url | Uri | File | Path | Name | Type | Hash | Ref | At ) $",
    )
});

/// A value up to its closing quote. One with no quotes ends at a space, a closing tag or the next parameter.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"\A (?: [br]? \\*" (?<double> [^\s"]*[^\s"\\] ) | [br]? ' (?<single> [^\s']+ ) | `+ (?<backtick> [^\s`]+ )
            | (?<bare> [^\s"'`\\]+? ) (?: $ | [\s"'`\\] | </ | [&;,][A-Za-z_]{2,}= ) )"#,
    )
});

/// The punctuation of the sentence that a value with no quotes stands in.
static END_OF_BARE_VALUE: LazyLock<Regex> = LazyLock::new(|| compile(r"(?: [.,;:)}] | \*\* )+ $"));

/// What stands in for a secret, or is plainly something else: a variable, a template, a version, a URL or a time.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"\A (?: \$[A-Z_][A-Z0-9_]*$ | \$[a-z_]+[0-9]?$ | [$%\#][({] | \{\{ | \{[\w.]+\}?$ | <[\w-]+>$ | \[masked
            | \d+\.\d+\.\d+ (?: - | $ ) | [a-z]+:// | \d{4}-\d\d-\d\d | [.~]*/[a-z_.]+/ )",
    )
});

/// A name in a program: ordinary words, joined in any of the usual ways.
const CODE_NAME: &str = r"[&*@_]* WORD (?: (?: \??\. | :: | -> | _+ ) _* WORD )*";
const CODE_WORD: &str =
    r"(?: (?: [a-z]+\d{0,3}[a-z]* | [A-Z]{2,}\d{0,3} | [A-Z]\d? )? (?: [A-Z][a-z]+\d{0,3} )* )";

/// A call, an index, a generic type, or a variable that is itself named like a secret.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    let name = CODE_NAME.replace("WORD", CODE_WORD);
    compile(&format!(
        r"\A {name} (?: !? [(\[<] [^)\]>]* (?: $ | [)\]>]+ (?: $ | [.,;?(\[] ) )
            | (?: [._] | [a-z0-9] ) (?i: password | secret | token | key ) (?: \d | _[vV]\d )? $ )"
    ))
});

/// A field of an object, as in `settings.oauth2_client`.
static FIELD_ACCESS: LazyLock<Regex> = LazyLock::new(|| {
    let name = CODE_NAME.replace("WORD", CODE_WORD);
    compile(&format!(r"\A [a-z_]+\d? (?: \. | :: | -> ) {name} $"))
});

/// A constant's name, or a plain word with a number, as a program passes to a function.
static PLAIN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"\A (?: [A-Z]+ (?: _[A-Z\d]+ ){2,} | [a-z]+ (?: [_.-][a-z]+ )* [_.-]? v? \d{1,2} ) $")
});

/// A line that sets an environment variable, up to the value, which then runs to the next space.
static ENVIRONMENT_LINE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?: \A | \n ) (?: (?: export\  | -\  )? [A-Z_\d]+ = | ENV\ [A-Z_\d]+ [=\ ] ) $")
});

/// Whether some bytes, in any of Portent's encodings, are worth a closer look.
pub fn may_be_in(bytes: &[u8]) -> bool {
    SUSPECT.is_match(bytes)
}

/// What kind of text is searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    Prose,
    /// In an identifier a colon joins parts, as in `api-key:src/app.py:12`, and assigns nothing.
    Identifier,
}

/// The place of each secret, in order.
pub fn find(text: &[u8], kind: Text) -> Vec<Range<usize>> {
    let (mut secrets, mut start) = (Vec::new(), 0);
    while let Some(found) = SUSPECT.captures_at(text, start) {
        let secret = secret_at(text, &found, kind);
        start = secret.as_ref().map_or(found.get_match().end(), |it| it.end);
        secrets.extend(secret);
    }
    secrets
}

fn secret_at(text: &[u8], found: &Captures, kind: Text) -> Option<Range<usize>> {
    if let Some(key) = found.name("prefixed") {
        // `task-` and `risk-` end in `sk-`. The letter of an escape, as in `\n` or `%3D`, starts no word.
        let is_inside_a_word = matches!(
            text[..key.start()],
            [.., before, letter] if letter.is_ascii_alphabetic() && !b"\\3".contains(&before)
        );
        return (!(is_inside_a_word && key.as_bytes().starts_with(b"sk-"))).then(|| key.range());
    }
    if let Some(login) = found.name("login") {
        return has_letters_and_digits(login.as_bytes()).then(|| login.range());
    }
    let whole = ["private_key", "header", "in_url"].iter().find_map(|it| found.name(it));
    whole.map(|it| it.range()).or_else(|| assigned_secret(text, found, kind))
}

/// The value after a name such as `password`, if it looks like a secret.
fn assigned_secret(text: &[u8], name: &Captures, kind: Text) -> Option<Range<usize>> {
    let part = |group| name.name(group).map_or(&[][..], |it| it.as_bytes());
    let joins_parts = part("separator") == b"::"
        || (kind == Text::Identifier && name.get_match().as_bytes().ends_with(b":"));
    if joins_parts || HARMLESS_SUFFIX.is_match(part("suffix")) {
        return None;
    }
    let start = name.get_match().end();
    let before = &text[start.saturating_sub(JUDGED_BYTES)..start];
    let is_environment = ENVIRONMENT_LINE.is_match(before);
    let judged = &text[start..text.len().min(start + JUDGED_BYTES)];
    let (place, is_bare) = value_in(judged, is_environment)?;
    let value = &judged[place];

    // A line break, a comma or a space assigns nothing by itself.
    let last_line =
        before.trim_ascii_end().rsplit(|&it| it == b'\n').find(|it| !it.starts_with(b"```"));
    let is_unassigned = match (name.name("heading"), name.name("argument")) {
        (Some(_), _) => !last_line.is_some_and(|it| it.starts_with(b"#")),
        (_, Some(_)) => (is_bare && !is_environment) || PLAIN_NAME.is_match(value),
        _ => false,
    };
    let is_password = !part("password").is_empty() || !part("password_flag").is_empty();
    let may_be_code = is_bare
        && !(is_environment && !value.ends_with(b"]") && judged.get(value.len()) != Some(&b')'));
    let is_code = may_be_code
        && (CODE.is_match(value)
            || (!is_password && (FIELD_ACCESS.is_match(value) || PLAIN_NAME.is_match(value))));
    // The last character is left out, since it may only end a sentence.
    let has_symbols = value.iter().rev().skip(1).any(|it| b"!@#$%^&*~".contains(it))
        && value.iter().any(u8::is_ascii_alphabetic);
    let is_secret = value.len() >= if is_password { 8 } else { 12 }
        && (has_letters_and_digits(value) || (is_password && has_symbols))
        && !is_unassigned
        && !is_code
        && !PLACEHOLDER.is_match(value);
    let (place, _) = is_secret.then(|| value_in(&text[start..], is_environment))??;
    Some(start + place.start..start + place.end)
}

/// The place of the value with which `text` starts, and whether it has no quotes.
fn value_in(text: &[u8], runs_to_a_space: bool) -> Option<(Range<usize>, bool)> {
    let found = VALUE.captures(text)?;
    let is_bare = found.name("bare").is_some();
    let mut place = found.iter().skip(1).flatten().next()?.range();
    if is_bare && runs_to_a_space {
        let rest = text[place.end..].iter().take_while(|it| !b" \t\r\n\"'`\\".contains(it));
        place.end += rest.count();
    }
    if is_bare && let Some(end) = END_OF_BARE_VALUE.find(&text[place.clone()]) {
        place.end = place.start + end.start();
    }
    Some((place, is_bare))
}

fn has_letters_and_digits(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit) && text.iter().any(u8::is_ascii_alphabetic)
}
