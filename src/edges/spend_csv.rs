//! Spending as CSV that a spreadsheet shows and does not run.

use serde_json::Value;

const COLUMNS: [&str; 10] = [
    "key",
    "attempts",
    "solved",
    "costUsd",
    "costPerSolvedUsd",
    "failedCostShare",
    "unpricedAttempts",
    "inputTokens",
    "outputTokens",
    "tokens",
];

/// An unknown figure is an empty cell.
pub fn write(rows: &[Value]) -> String {
    // A spreadsheet that splits at semicolons would start a new cell inside a name, unless that is quoted.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let records = rows.iter().map(|row| COLUMNS.map(|column| cell(&row[column])));
    for record in [COLUMNS.map(String::from)].into_iter().chain(records) {
        writer.write_record(record).expect("memory takes any record");
    }
    String::from_utf8(writer.into_inner().expect("memory takes any record")).expect("it was text")
}

/// An apostrophe keeps text from being read as a formula.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => {
            let text = text.replace(char::is_control, " ");
            let is_a_formula =
                text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
            if is_a_formula { format!("'{text}") } else { text }
        }
        number => {
            number.as_f64().map(|it| ((it * 1e6).round() / 1e6).to_string()).unwrap_or_default()
        }
    }
}
