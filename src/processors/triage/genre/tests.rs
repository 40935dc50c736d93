use super::*;

fn list(items: &str) -> String {
    items.split(", ").map(|it| format!("- [ ] {it}\n")).collect()
}

fn genre(title: &str, body: &str) -> Option<String> {
    let item = WorkItem { title: title.into(), body: Some(body.into()), ..WorkItem::default() };
    other_than_a_task(&item, &Prose::of(body))
}

#[test]
fn what_is_not_a_task_is_named_for_what_it_is() {
    let projects = list(
        "Gift cards, Loyalty points, A partner portal, Voice ordering, Subscriptions, Marketplace",
    );
    for (title, body, kind) in [
        (
            "How can I ship to two addresses?",
            "I looked in the guide and found nothing.",
            "question",
        ),
        ("[Question] Tax in Norway", "Which rate applies to `books`?", "question"),
        ("Proxy settings", "We run it behind nginx. Where do I put the base path?", "question"),
        (
            "Sessions and clients",
            "I cannot tell when to use which. Any pointers appreciated.",
            "question",
        ),
        ("Next year", &projects, "6 separate projects"),
        ("Leave the old API", &list("#12, #15, Port the exporter #19"), "tracks 3 other issues"),
        ("Epic: a new checkout", "The checkout should take one page.", "epic"),
        ("2.0 roadmap", "What we have in mind.", "epic"),
        ("RFC: plug-ins", "A plug-in should be one file.", "discussion"),
        ("Should we drop the XML export", "Few use it.", "discussion"),
        ("Database choice", "Both have merits. What do people think?", "discussion"),
        ("The new version is useless", "I wasted two days on it and nothing works.", "complaint"),
        ("Broken layout", "![shot](https://example.com/a.png)", "picture"),
        (
            "Saving fails",
            "When I press Save on the order page, I get this error:\n<img src=\"a.png\">",
            "picture",
        ),
    ] {
        assert!(
            genre(title, body).is_some_and(|it| it.contains(kind)),
            "{title}: {:?}",
            genre(title, body)
        );
    }
}

#[test]
fn a_task_passes_though_it_has_a_checklist_a_picture_or_a_question_mark() {
    let steps = list(
        "Add the column, Update the form, Write a test, Run the migration, Document it, Bump the version, Remove the flag",
    );
    let systems = list("Linux, Windows, macOS, Android, iOS, FreeBSD");
    for (title, body) in [
        ("Store a phone number with each order", &*steps),
        ("Sort the orders by date", &format!("### Acceptance criteria\n{systems}")),
        (
            "The cart forgets a coupon",
            &format!("It should keep the coupon after a reload.\n\n{systems}"),
        ),
        ("Why does total() return -1 for an empty cart?", "It should return 0."),
        (
            "Is rounding wrong in invoices?",
            "```\n>>> round_price(2.675)\n2.67\n```\nI expected 2.68.",
        ),
        ("How to deploy: the page lacks the port", "Add the default port to docs/deploy.md."),
        ("Add a roadmap link to the footer", "It should go to /roadmap."),
        ("Order tracking: the link is dead", "It should open the carrier's page."),
        (
            "Save covers the footer",
            "Under 400px the button lies on the footer. It should sit above it.\n![shot](a.png)",
        ),
        ("Saving fails", "I get this error: `KeyError: 'sku'`\n![shot](a.png)"),
        ("Remove the useless cast in parse_price()", "It does nothing."),
        ("Cache the rates", "Read them once an hour. Does that sound right to you?"),
    ] {
        assert_eq!(genre(title, body), None, "{title}");
    }
}
