//! CSV as trackers write it and as people save it again.

use portent::adapters::{DateOrder, Options};
use serde_json::json;

use crate::support::adapted::{Adapted, adapt, adapt_with};
use crate::support::{assert_has, column};

const JIRA: &str = "Summary,Issue key,Status,Labels,Labels,Comment,Comment,Updated,Description\n\
    Café total,CORE-1,To Do,cart,tax,01/Mar/25 9:00 AM;u1;Yes; twice,,22/Mar/25 9:26 PM,\"Two lines,\nand \"\"quotes\"\"\"\n\
    Old,CORE-2,Done,,,,,02/Mar/25 12:05 AM,\n";

fn with_separator(text: &str, separator: u8) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(text.as_bytes())
        .records()
        .for_each(|row| writer.write_record(&row.unwrap()).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn jira_lists_are_repeated_columns_and_a_comment_may_hold_semicolons() {
    let events = adapt("export.csv", JIRA).events;
    let expected = json!({
        "type": "work_item", "workspace": "", "repo": "", "time": "2025-03-22T21:26:00Z", "issueId": "CORE-1", "title": "Café total",
        "body": "Two lines,\nand \"quotes\"", "labels": ["cart", "tax"], "comments": ["Yes; twice"], "source": "jira",
        "omitted": ["assignees", "blockedBy"],
    });
    assert_eq!(events[0], expected);
    assert_eq!(
        [&events[1]["closed"], &events[1]["time"]],
        [&json!(true), &json!("2025-03-02T00:05:00Z")]
    );
}

#[test]
fn each_table_gives_the_same_events_however_it_was_saved() {
    let linear = "ID,Title,Status,Labels,Updated,Canceled\nWEB-1,Café,Todo,\"Bug, Cart\",Sat Mar 22 2025 21:26:00 GMT+0000 (GMT),\n";
    for clean in [JIRA, linear, "timestamp,value\n2025-03-22 21:26:00,1234.5\n"] {
        let expected = adapt("t.csv", clean).events;
        assert!(!expected.is_empty());
        let (header, rows) = clean.split_once('\n').unwrap();
        let texts = [
            with_separator(clean, b';'),
            with_separator(clean, b'\t'),
            clean.replace('\n', "\r\n"),
            format!("\u{feff}sep=,\n{clean}"),
            format!("Export of \"March\n\n{header}\n,,\n\n{rows}\n,\n{header}\n"),
            format!("{}\n{rows}", header.to_uppercase().replace(',', " , ")),
            clean
                .replace("22/Mar/25 9:26 PM", "22.03.2025 21:26")
                .replace("2025-03-22 21:26:00", "3/22/2025 9:26 PM"),
            with_separator(clean, b';').replace("1234.5", "1.234,5"),
        ];
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin = clean.chars().map(|letter| letter as u8).collect();
        for saved in texts.map(String::into_bytes).into_iter().chain([utf16, latin]) {
            let Adapted { events, faults, .. } = adapt("t.csv", &saved);
            assert_eq!(
                (&events, faults.len()),
                (&expected, 0),
                "{}",
                String::from_utf8_lossy(&saved)
            );
        }
    }
}

#[test]
fn a_time_with_no_zone_is_read_in_the_one_given_and_else_in_utc_with_a_warning() {
    let zone_warnings =
        |adapted: &Adapted| adapted.warnings.iter().filter(|it| it.contains("--time-zone")).count();
    assert_eq!(zone_warnings(&adapt("export.csv", JIRA)), 1);
    for zone in ["-04:00", "UTC-4"] {
        let mut options = Options::default();
        options.config.time_zone = Some(zone.parse().unwrap());
        let adapted = adapt_with("export.csv", JIRA, &options);
        assert_eq!(
            (adapted.events[0]["time"].as_str(), zone_warnings(&adapted)),
            (Some("2025-03-23T01:26:00Z"), 0)
        );
    }
}

#[test]
fn what_reads_two_ways_is_settled_by_its_column_or_refused() {
    let times = |adapted: Adapted| {
        Vec::from_iter(column(&adapted.events, "time").iter().map(|time| time[..10].to_owned()))
    };
    let ambiguous = "timestamp,value\n03/04/2025,1\n";
    assert_has(
        &adapt("t.csv", ambiguous).faults[0],
        "t.csv:2: timestamp: \"03/04/2025\" could be 2025-04-03 or 2025-03-04; say which with --date-order",
    );
    assert_eq!(
        times(adapt("t.csv", format!("{ambiguous}13/04/2025,2\n"))),
        ["2025-04-03", "2025-04-13"]
    );
    let mut options = Options::default();
    options.config.date_order = Some(DateOrder::MonthFirst);
    assert_eq!(times(adapt_with("t.csv", ambiguous, &options)), ["2025-03-04"]);

    let values = |cells: [&str; 2]| {
        adapt(
            "t.csv",
            format!("timestamp;value\n2025-03-01;{}\n2025-03-02;{}\n", cells[0], cells[1]),
        )
    };
    assert_has(&values(["1,234", "5"]).faults[0], "decimal comma or a thousands comma");
    assert_eq!(values(["1,234", "5,5"]).events[0]["value"], 1.234);
    assert_eq!(values(["1,234", "5.5"]).events[0]["value"], 1234.0);
    assert_eq!(values(["1.234", "5,5"]).events[0]["value"], 1234.0);
}

#[test]
fn a_broken_row_is_refused_by_its_line_and_the_others_are_kept() {
    let table = "Report\ntimestamp,value\n\n2025-03-01,1\n2025-03-02,n/a\nsoon,3\n2025-03-04,4,5\n2025-03-05,5\n2025-03-06,\"6\n2025-03-07,7\n";
    let Adapted { events, faults, .. } = adapt("build.csv", table);
    assert_eq!(
        Vec::from_iter(
            events.iter().map(|it| (it["stage"].as_str().unwrap(), it["value"].as_f64().unwrap()))
        ),
        [("build", 1.0), ("build", 5.0)]
    );
    let expected = [
        "csv:5: value: \"n/a\" is not a number",
        "csv:6: timestamp: \"soon\"",
        "csv:7: the row has 3 cells",
        "csv:9: a quotation mark",
    ];
    assert_eq!(faults.len(), expected.len());
    faults.iter().zip(expected).for_each(|(fault, part)| assert_has(fault, part));
}
