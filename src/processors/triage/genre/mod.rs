//! Tells a task from the other things that people file: questions, epics, discussions, complaints
//! and bare screenshots. Each rule needs a sign of its kind and the lack of what a task would have.

use std::sync::LazyLock;

use regex::Regex;

use super::phrases::{COMPLETE_TITLE, EXPECTATION, IDENTIFIER, words};
use super::prose::Prose;
use crate::events::WorkItem;
use crate::text::{count, pattern};

/// A list with this many open items that are not steps of one change is a list of projects.
const EPIC_ITEMS: usize = 6;
/// This many items that each point to an issue make a tracking list.
const TRACKED_ITEMS: usize = 3;
/// Less text than this beside a picture does not describe it.
const CAPTION_BYTES: usize = 60;

/// A word at the start of a title that says what it is, as in `[RFC]` or `Epic:`.
fn tag(words: &str) -> String {
    format!(r"(?i)[\[(](?:{words})[\])]|^\W*(?:{words})\s*(?::|[-–—|]\s)")
}

static QUESTION_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(&tag("question|q|help|support|how.?to")));
static QUESTION_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\W*(?:(?:how|what|where|which|when|why|is|are|does|do|can|any(?:one|body)?)\b.*\?\W*$|how (?:do|can) (?:i|we|you)\b|(?:a )?questions? (?:about|on|regarding)|(?:need|please) help|(?:the )?difference between)",
    )
});
static ASKING: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "(?:how|where) (?:do|can|should|would) (?:i|we|one)|what(?:.s| is) the (?:right|best|correct|recommended|proper) way|\
         am i (?:doing|missing)|(?:can|could) (?:someone|anyone|somebody|you) (?:please )?(?:explain|tell|point|help me)|\
         does anyone know|(?:thanks|thank you) for any help|any (?:help|pointers|advice) (?:is |are |would be )?(?:much |greatly )?(?:appreciated|welcome)",
    )
});
/// Words with which an issue asks for a change, or says that something is broken.
static DEMAND: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "(?:it|this|that|they|[a-z_]+\\(\\)|`) should|should(?:n.t| not| be| return| also)|expect(?:ed)?|propos(?:e|al|ed)|\
         please (?:add|fix|make)|would be (?:nice|great|good|useful|helpful)|feature request|acceptance|regression|(?:a|this) bug",
    )
});
static EPIC_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    let named = r"\btracking issue\b|\b(?:umbrella|meta|parent) (?:issue|ticket)\b|^\W*(?:[\w.]+ ){0,2}(?:roadmap|wish ?list|epic|mega.?thread)(?: for .*| [\w.]*\d[\w.]*)?\W*$";
    pattern(&format!("{}|{named}", tag("epic|meta|umbrella|tracking|tracker|roadmap|initiative")))
});
static OPEN_ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[-*+] \[(?<mark>[ xX])\]\s*(?<text>.*)"));
static ISSUE_LINK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"#[0-9]+\b|/issues/[0-9]+|^\W*[A-Z][A-Z0-9]+-[0-9]+\b"));
/// A step that only cites an issue.
static MERE_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:in|see|from|since|by|after|of|like) #[0-9]"));
/// The heading of a list that belongs to one change.
static CRITERIA: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "acceptance|criteria|done|checklist|steps|test(?:s|ing)?|requirements|verif(?:y|ication)|affected|platforms?|versions?",
    )
});
/// The start of a step, or a sentence that says how something must behave.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:add|update|remove|delete|fix|write|run|check|test|make|use|move|rename|return|show|keep|set|change|replace|ensure|verify|document|handle|read|pass|bump|create|call|put|log|confirm|I)\b|\b(?:is|are|should|must|returns|shows|pass(?:es)?)\b",
    )
});
static DISCUSSION_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r"^\W*(?:should (?:we|there)|do we (?:want|need)|thoughts (?:on|about)|ideas for|let.s (?:discuss|talk)|(?:the )?future of|discuss(?:ing)? |what do you think)|\b(?:feedback|input|opinions) (?:wanted|welcome|needed)\b";
    pattern(&format!("{}|{opening}", tag("discussion|discuss|rfc|poll|brainstorm(?:ing)?")))
});
static INVITATION: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "let.s discuss|(?:start|open|kick off)(?:ing)? (?:a|the) (?:discussion|conversation)|\
         (?:issue|thread|this) (?:is )?to (?:discuss|brainstorm|(?:gather|collect) (?:feedback|ideas|opinions))|\
         what (?:do (?:you all|people|others|folks)|does everyone) think|(?:hear|know) (?:what (?:people|others) think|(?:everyone|people|other)s?.?s? (?:thoughts|opinions))|\
         (?:no|haven.t made a|not made a) decision|nothing is decided|no strong opinions? yet|mulling",
    )
});
static GRIEVANCE: LazyLock<Regex> = LazyLock::new(|| {
    words(
        "useless|garbage|rubbish|sucks|terrible|awful|horrible|the worst|ridiculous|unacceptable|a joke|fed up|\
         (?:so|very|really|extremely) (?:frustrat|disappoint)(?:ed|ing)|wasted? (?:of )?(?:my |\\w+ )?(?:time|money|hours|days?)|\
         nothing works|want (?:a refund|my money back)|(?:project|repo) (?:is )?(?:dead|abandoned)",
    )
});
static PICTURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)!\[[^\]]*\]\([^)]*\)|<(?:img|video)\b[^>]*>|![^!\s|]+\.(?:png|jpe?g|gif)[^!\n]*!|https://github\.com/user-attachments/assets/\S+",
    )
});
/// Words that leave it to a picture to say what is wrong.
static POINTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)\b(?:this|these|following) (?:error|exception|message|problem|crash)s?\b|\b(?:gets?|got|see|shows?|says?|happens?|errors?|this):\s*$",
    )
});
/// An error or a value, given in words.
static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"`|["“][^"”]+["”]|\w(?:Error|Exception)\b|\b[45]0[0-9]\b"#));

struct Text<'a> {
    item: &'a WorkItem,
    title: &'a str,
    body: &'a str,
    prose: &'a Prose,
}

/// What an item is, if not a task, and what to do about it.
pub fn other_than_a_task(item: &WorkItem, prose: &Prose) -> Option<String> {
    let text = Text {
        item,
        title: item.title.trim(),
        body: item.body.as_deref().unwrap_or_default(),
        prose,
    };
    let rules: [fn(&Text) -> Option<String>; 5] = [epic, question, discussion, complaint, picture];
    rules.into_iter().filter(|_| !item.is_pull_request).find_map(|rule| rule(&text))
}

impl Text<'_> {
    fn says(&self, words: &Regex) -> bool {
        words.is_match(self.title) || self.prose.sentences.iter().any(|it| words.is_match(it))
    }

    fn is_typed(&self, kind: &str) -> bool {
        self.item.task_type.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(kind))
    }

    fn has_no_example(&self) -> bool {
        self.prose.code_bytes == 0 && self.prose.numbered_steps < 2
    }
}

fn question(text: &Text) -> Option<String> {
    let is_a_report =
        text.says(&DEMAND) || text.prose.headings.iter().any(|it| DEMAND.is_match(it));
    let asks = QUESTION_TITLE.is_match(text.title);
    let wants_help = text.prose.sentences.iter().any(|it| ASKING.is_match(it));
    let is_only_asking = (asks && wants_help) || ((asks || wants_help) && text.has_no_example());
    (text.is_typed("question")
        || QUESTION_TAG.is_match(text.title)
        || (is_only_asking && !is_a_report))
        .then(|| {
            "It is a question, and asks for no change. Answer it, or say what should change."
                .to_owned()
        })
}

fn epic(text: &Text) -> Option<String> {
    let (mut tracked, mut projects, mut bytes, mut is_of_one_change) = (0, 0, 0, false);
    for line in &text.prose.headings {
        let Some(found) = OPEN_ITEM.captures(line) else {
            is_of_one_change = CRITERIA.is_match(line);
            continue;
        };
        let item = &found["text"];
        tracked += usize::from(ISSUE_LINK.is_match(item) && !MERE_REFERENCE.is_match(item));
        if &found["mark"] == " "
            && !is_of_one_change
            && !STEP.is_match(item)
            && !IDENTIFIER.is_match(item)
        {
            (projects, bytes) = (projects + 1, bytes + item.len());
        }
    }
    let described: usize = text.prose.sentences.iter().map(String::len).sum();
    let is_mostly_a_list =
        text.prose.code_bytes == 0 && described < 2 * bytes && !text.says(&DEMAND);
    let kind = match () {
        () if tracked >= TRACKED_ITEMS => {
            format!("a list that tracks {}", count(tracked, "other issue"))
        }
        () if text.is_typed("epic") || EPIC_TITLE.is_match(text.title) => {
            "an epic or a tracking issue".to_owned()
        }
        () if projects >= 2 * EPIC_ITEMS || (projects >= EPIC_ITEMS && is_mostly_a_list) => {
            format!("a list of {}", count(projects, "separate project"))
        }
        () => return None,
    };
    Some(format!("It is {kind}. Give its parts to agents one at a time."))
}

fn discussion(text: &Text) -> Option<String> {
    (DISCUSSION_TITLE.is_match(text.title) || text.says(&INVITATION)).then(|| {
        "It is an open discussion. Write down the decision before an agent starts.".to_owned()
    })
}

fn complaint(text: &Text) -> Option<String> {
    (text.says(&GRIEVANCE)
        && text.has_no_example()
        && !text.says(&IDENTIFIER)
        && !text.says(&DEMAND))
    .then(|| {
        "It is a complaint that does not say what to change. Ask its author what went wrong."
            .to_owned()
    })
}

fn picture(text: &Text) -> Option<String> {
    if !text.has_no_example() || !PICTURE.is_match(text.body) || COMPLETE_TITLE.is_match(text.title)
    {
        return None;
    }
    let caption = Prose::of(&PICTURE.replace_all(text.body, "")).sentences.join("\n");
    let all = format!("{}\n{caption}", text.title);
    let is_bare =
        caption.len() < CAPTION_BYTES && !IDENTIFIER.is_match(&all) && !EXPECTATION.is_match(&all);
    let defers = caption.len() < 4 * CAPTION_BYTES && POINTING.is_match(&all);
    ((is_bare || defers) && !QUOTED.is_match(&all)).then(|| {
        "Its only evidence is a picture. Put what the picture shows into words.".to_owned()
    })
}

#[cfg(test)]
mod tests;
