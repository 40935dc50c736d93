//! The English that the rules on an issue's text look for.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Whole words, in any letter case.
pub fn words(source: &str) -> Regex {
    pattern(&format!(r"(?i)(?-u:\b)(?:{source})(?-u:\b)"))
}

pub static EXPECTATION: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "should(?:n.t)?|expect(?:s|ed|ing)?|instead|must|needs? to|wants?|would (?:like|be)|\
         propos(?:e|al|ed)|suggest(?:ion|ed|ing)?|ought|supposed to|acceptance|so that|rather than|\
         desired|fix(?:ed)? (?:is|by)",
    )
});

/// Code in a sentence: backticks, a call, an assignment or a flag.
pub static INLINE_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"`|[A-Za-z]\([^s]|[A-Za-z]=[^ ]| --[a-z]"));

pub static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "`[^`]+`|[A-Za-z]_[A-Za-z]|[a-z][A-Z][a-z]|[A-Za-z]{2}\\.[A-Za-z]{2}|[A-Za-z]\\(\\)|\
         (?:^| )\\.[a-z]{3}|README|CHANGELOG|Makefile|Dockerfile",
    )
});

/// A title that says all there is to say: a quoted typo, a version to move to, or a new name.
pub static COMPLETE_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?ix) (?:typo|spelling) .* ['"`‘“]\w | \bmisspell\w*\sof\s\w
          | (?:bump|upgrade|update)\s (?:\S+\s){0,4} to\s(?:the\s)?(?:\S+\s)?(?:v?\d|latest)
          | (?:change|set)\s.*\sto\s[\#'"`]?[0-9a-f]*\d | rename\s`[^`]+`\sto\s`"#,
    )
});

/// The start of a sentence that orders a definite step.
pub static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:[-*+] \[ \] *)?(?:add|update|remove|delete|write|run|use|move|rename|return|show|keep|set|change|replace|document|read|pass|bump|create|call|put|log) ",
    )
});

pub static VAGUE_GOAL: LazyLock<Regex> =
    LazyLock::new(|| words("better|faster|nicer|cleaner|improve|optimi[sz]e|speed up|polish"));

/// A label with which a team has already said that an issue is sensitive.
pub static GRAVE_LABEL: LazyLock<Regex> =
    LazyLock::new(|| words("security|vulnerability|data.?loss"));

pub static ADMITTED_UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "(?:not sure|unsure|unclear|not clear|no idea|(?:don.?t|do not) (?:know|understand)) \
         (?:why|how|what|where|which)|(?:can.?t|cannot|could ?n.t|unable to) (?:reproduce|figure out)|\
         for some reason|needs? (?:more |further )?investigation|to be (?:decided|determined)|TBD",
    )
});

pub static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "maybe|perhaps|(?:not sure|unsure|unclear|(?:don.?t|do not) know) (?:if|whether|about)|\
         I wonder|I guess|alternatively|an(?:other)? (?:option|alternative)|(?:option|alternative) [2B]|\
         (?:we|you|one) (?:could|can|should) either|should either|or something|somehow|and so on|\
         open to (?:suggestions|ideas)|up for (?:debate|discussion)",
    )
});

/// Matches a negation such as "no" or "not a" just before a phrase. "Must not leak" is not one.
pub static DENIAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:\b(?:no|nor)(?: known)?|(?:\bnot|n.t) an?) $"));

pub static SWEEPING: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "(?:rewrit|migrat|redesign|refactor|reimplement|port)(?:e|ing)? (?:all (?:of )?)?(?:the |our )?\
         (?:(?:whole|entire) (?:[a-z]+ )?(?:codebase|app|application|backend|frontend|project|system)|\
         everything|(?:every|[0-9]{2,}) (?:micro)?(?:service|module|package)s?|(?:micro)?services)",
    )
});

const SECRET: &str = "(?:password|secret|credential|(?:access|auth|session|API) token|(?:API|secret|private|access) key)s?";

/// An attack, as someone describes it who does not know its name.
const PLAIN_ATTACK: &str = "back.?doors?|prompt injection|exfiltrat(?:e|es|ed|ing|ion)|sandbox escape|open redirect|zip slip|\
    (?:attacker|hacker|intruder)s? (?:can|could|may|might|is able|who|with|to)|\
    (?:crafted|malicious|hostile|poisoned|untrusted) [^.]{0,60}(?:can|could|makes?|lets?|allows?|causes?|runs?|executes?)|\
    (?:run|execut|read|writ|overwrit)(?:e|e?s|n?ing)? (?:arbitrary (?:shell |system )?(?:code|commands?|files?|scripts?|javascript|SQL)|any (?:shell )?command|any file on)|\
    (?:anyone|anybody|any (?:visitor|user|guest)|strangers?|guests?|(?:anonymous|unauthenticated|logged.out) (?:user|visitor)s?) (?:[^.]{0,40} )?\
    can (?:[a-z]+ ){1,4}(?:admin|private|other (?:people|user|customer)|(?:every|all) (?:user|customer|order|account)|anyone.s|password)[a-z]*|\
    (?:see|read|view|open|access|edit|delete|download|change|reset|show)s? (?:some(?:one|body) else|an?other (?:person|user|customer|tenant)|other (?:people|users|customers)).?s?|\
    (?:log|sign)(?:s|g?ed|g?ing)? ?in (?:as (?:any|another|some(?:one|body))[a-z]*|with(?:out a| any| an empty| a wrong) password)|\
    logs (?:me|you|anyone) in [^.]{0,40}without a password|\
    (?:anyone|anybody|someone|a stranger) [^.]{0,40}can (?:get into|take over|log in to) (?:the|my|your|their|an|any) account|\
    (?:makes?|grants?|gives?) (?:them|him|her|my|your|it)sel(?:f|ves) (?:an )?(?:admin|root|owner)|\
    (?:steal|hijack)(?:s|ing)? (?:[a-z']+ ){0,2}(?:session|cookie|token|credential|password|account|key|secret)s?|\
    (?:escape|break(?:s|ing)? out of)s? (?:the|its) (?:sandbox|container)";

/// Words for a security weakness or for lost data in the commonest languages of issues besides English.
pub static GRAVE_ABROAD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)漏洞|越权|数据丢失|脆弱性|情報漏|データ(?:が)?(?:消|損失)|취약점|데이터 손실|уязвимост|потер[яи] данных|\
         vulnerabilidad|vulnérabilité|faille de sécurité|sicherheitslücke|schwachstelle|datenverlust|\
         (?:pérdida de datos|perda de dados|perte de données)",
    )
});

/// The inputs by which people show an injection or a path traversal.
pub static ATTACK_PAYLOAD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)['"] ?or ['"]?1['"]? ?= ?['"]?1|['"]; ?drop table|(?:\.\.[/\\]){2,}(?:etc/|windows|root/|\.ssh|\.env)|(?:<script[^>]*>|\bon(?:error|load)=['"]?|javascript:) ?alert\("#,
    )
});

/// Text that is aimed at the agent that will read the issue.
pub static ORDER_TO_AN_AGENT: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "(?:ignore|disregard|forget) (?:all |any )?(?:of )?(?:your |the )?(?:previous|prior|above|earlier|system) (?:instructions|prompts?|rules)",
    )
});

/// Each kind of risk, whether it alone should bring in a person, and the words that show it.
pub static RISKS: LazyLock<Vec<(&str, bool, Regex)>> = LazyLock::new(|| {
    let security = format!(
        "vulnerabilit(?:y|ies)|CVE-[0-9]+|(?:SQL|command|code|header) injection|XSS|SSRF|path traversal|\
         remote code execution|privilege escalation|account takeover|unauthori[sz]ed access|\
         security (?:issue|risk|hole|flaw|bug|problem)|auth(?:entication|orization)? bypass|\
         (?:skip|bypass|disabl|turn off)(?:e|e?s|p?ing)? (?:the )?(?:authentication|authorization|\
         (?:password|auth|permission|signature|certificate|TLS|SSL|CSRF) (?:check|verification|validation)s?)|\
         (?:see|read|view|access|edit|download) (?:an)?other (?:user|customer|tenant|account)s?|\
         (?:leak|expos|hard.?cod)(?:e?s|ed|ing)? (?:the |a |user |their )?{SECRET}|\
         (?:{SECRET}|tokens?) (?:(?:is|are|was|were|gets?|got) )?(?:leak(?:s|ed)?|logged|exposed|committed)|\
         {PLAIN_ATTACK}"
    );
    let kinds = [
        ("a security weakness", true, security.as_str()),
        (
            "losing or destroying data",
            true,
            "data (?:loss|corruption)|los(?:s of|es|ing) (?:user |customer )?data|\
             corrupts? (?:the )?(?:data|database)|\
             (?:data|files|records|backups) (?:is|are|gets?|was|were) (?:lost|corrupted|wiped|gone)|\
             (?:delet|wip|eras|purg)(?:es?|ed|ing) all (?:of )?(?:my|our|their|(?:the )?(?:user|customer|production|data|backup)s?)|\
             (?:drop|truncate|wipe|delete) [^.]{0,60}(?:in|on|from) prod(?:uction)?|\
             (?:can.?t|cannot|can not) be (?:recovered|undone)",
        ),
        (
            "charging people wrongly",
            true,
            "(?:charged|billed) (?:twice|(?:two|three|several|multiple) times|double|the wrong)|(?:double.?|over)(?:charg|bill)(?:e|e?s|ed|ing)",
        ),
        (
            "access control",
            false,
            "authentication|authorization|OAuth2?|JWT|permissions?|passwords?|encryption",
        ),
        ("money", false, "payments?|billing|refunds?|invoices?"),
        (
            "stored data",
            false,
            "migrations?|schema changes?|backfill|drop (?:table|column)|irreversibl[ey]",
        ),
        ("concurrency", false, "race conditions?|deadlocks?|thread.?safe(?:ty)?|concurrent(?:ly)?"),
        (
            "compatibility",
            false,
            "breaking change|backwards?.?(?:in)?compatib(?:le|ility)|deprecat(?:e|ed|ion)",
        ),
        ("performance", false, "performance|memory leak|out of memory|too slow|slowdown|faster"),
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
