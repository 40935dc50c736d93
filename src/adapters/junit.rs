//! JUnit XML, as the report's totals and a failure for each test that failed.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::collector::Collector;
use super::{dates, table};
use crate::events::{Failure, Metric, Refusal, derived_id, limits};
use crate::text::shorten;

#[derive(Default)]
struct TestReport {
    name: Option<String>,
    started: Option<String>,
    /// As the root, the outermost suites and the cases each give it.
    seconds: [Option<f64>; 3],
    tests: u32,
    skipped: u32,
    failures: Vec<Failure>,
}

pub fn read(text: &str, collector: &mut Collector) -> Result<(), Refusal> {
    let report = parse(text)?;
    let stage = collector.options.stage.clone().or(report.name).unwrap_or("tests".into());
    let time = report
        .started
        .map(|text| dates::parse(&text, None).and_then(|it| table::in_zone(it, collector)));
    let time = time.transpose().map_err(|fault| Refusal::field("timestamp", fault))?;
    // A report need not say when it ran, and no two runs take quite the same times.
    let (repo, bare) = (
        collector.options.repo.as_deref().unwrap_or_default().to_lowercase(),
        text.split_whitespace().collect::<String>(),
    );
    let run = derived_id(&[repo.as_bytes(), stage.as_bytes(), bare.as_bytes()]);

    let counts = [
        ("tests", report.tests),
        ("failed", report.failures.len() as u32),
        ("skipped", report.skipped),
    ];
    let duration =
        report.seconds.into_iter().flatten().next().map(|seconds| ("duration_seconds", seconds));
    for (metric, value) in
        duration.into_iter().chain(counts.map(|(name, count)| (name, count.into())))
    {
        let id = Some(format!("junit:{run}:{metric}"));
        collector.add(Metric {
            id,
            time,
            stage: stage.clone(),
            metric: metric.into(),
            value,
            ..Metric::default()
        });
    }
    for (nth, failure) in report.failures.into_iter().enumerate() {
        collector.add(Failure {
            id: Some(format!("junit:{run}:{nth}")),
            time,
            stage: stage.clone(),
            ..failure
        });
    }
    Ok(())
}

fn parse(text: &str) -> Result<TestReport, Refusal> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut report, mut open) = (TestReport::default(), Vec::<String>::new());
    let (mut suite, mut case) = ("(suite)".to_owned(), None::<Failure>);
    loop {
        let line = |position: u64| {
            1 + text.bytes().take(position as usize).filter(|&it| it == b'\n').count()
        };
        let broken = |reader: &Reader<_>, error| {
            Refusal::record(format!(
                "line {}: not valid XML: {error}",
                line(reader.error_position())
            ))
        };
        let element = match reader.read_event().map_err(|error| broken(&reader, error))? {
            Event::Start(_) if open.len() == limits::XML_DEPTH => {
                let (line, depth) = (line(reader.buffer_position()), limits::XML_DEPTH);
                return Err(Refusal::record(format!(
                    "line {line}: the XML is nested over {depth} deep"
                )));
            }
            Event::Start(element) => element,
            Event::End(_) => {
                open.pop();
                continue;
            }
            Event::Eof if open.is_empty() => {
                let is_empty =
                    report.tests == 0 && report.failures.is_empty() && report.seconds == [None; 3];
                return if is_empty {
                    Err(Refusal::record("the report holds no tests"))
                } else {
                    Ok(report)
                };
            }
            Event::Eof => {
                return Err(Refusal::record(format!(
                    "the XML ends inside <{}>, so it was cut short",
                    open[open.len() - 1]
                )));
            }
            _ => continue,
        };
        let tag = name_of(element.local_name().as_ref());
        let get = |name| attribute(&element, name);
        let mut add_time = |level: usize| {
            let seconds = get("time").and_then(|it| {
                if it.contains('.') { it.replace(',', "") } else { it.replace(',', ".") }
                    .parse::<f64>()
                    .ok()
            });
            report.seconds[level] = seconds
                .map(|it| it + report.seconds[level].unwrap_or(0.0))
                .or(report.seconds[level]);
        };
        match tag.as_str() {
            "testsuites" | "testsuite" => {
                if !open.iter().any(|outer| outer == "testsuite") {
                    add_time(usize::from(tag == "testsuite"));
                }
                report.name = report.name.or(get("name").filter(|_| open.is_empty()));
                suite = get("name").unwrap_or(suite);
                report.started = report.started.or(get("timestamp"));
            }
            _ if open.is_empty() => {
                return Err(Refusal::record(format!(
                    "it is XML with the root <{}>, not a JUnit report",
                    shorten(&tag, 40)
                )));
            }
            "testcase" => {
                add_time(2);
                report.tests += 1;
                let (class, name) = (get("classname"), get("name").unwrap_or("(unnamed)".into()));
                let name = class
                    .filter(|class| *class != name)
                    .map_or(name.clone(), |class| format!("{class}.{name}"));
                case = Some(Failure {
                    name: shorten(&name, 250).into_owned(),
                    file_path: get("file"),
                    ..Failure::default()
                });
            }
            "skipped" => report.skipped += 1,
            "failure" | "error" => {
                // A suite that failed to start has its error outside any case.
                if open.last().is_some_and(|it| it != "testcase") {
                    case = Some(Failure {
                        name: shorten(&suite, 250).into_owned(),
                        ..Failure::default()
                    });
                }
                let inside =
                    reader.read_to_end(element.name()).map_err(|error| broken(&reader, error))?;
                let details = content(&text[inside.start as usize..inside.end as usize]);
                let message = get("message").or(Some(details).filter(|it| !it.is_empty()));
                report.failures.extend(case.take().map(|case| Failure {
                    message: message.map(|it| shorten(&it, 2000).into_owned()),
                    ..case
                }));
                continue;
            }
            _ => {}
        }
        open.push(tag);
    }
}

fn name_of(name: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(name.as_ref()).to_lowercase()
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|it| name_of(it.key.as_ref()) == name)?;
    Some(content(&String::from_utf8_lossy(found.value.as_ref().as_ref())))
        .filter(|it| !it.is_empty())
}

/// Runners write what XML forbids, such as a terminal's colours, so text that will not unescape stays.
fn content(raw: &str) -> String {
    match raw.trim().strip_prefix("<![CDATA[") {
        Some(rest) => rest.trim_end_matches("]]>").trim().to_owned(),
        None => unescape(raw).map_or(raw.into(), |text| text).trim().to_owned(),
    }
}
