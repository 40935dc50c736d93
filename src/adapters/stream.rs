//! Tells what kind of text an input is, and hands it to the adapters.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::collector::Collector;
use super::json_records::JsonRecords;
use super::{Format, Options, Piece, Record, agent_logs, detect, junit, manual, shipwright, table};
use crate::events::{Refusal, limits};
use crate::text::shorten;

/// The sizes that a page of GitHub's has unless one asks otherwise, and at the most.
const PAGE_SIZES: [usize; 2] = [30, 100];
const LINE_BYTES: u64 = 1 << 20;

enum Kind {
    Json,
    Xml,
    Text,
}

/// Reads a file, a pipe or a request body, and gives `take` each record as soon as it is whole.
/// `name` starts each record's source.
pub fn read(
    input: impl Read,
    name: &str,
    options: &Options,
    take: &mut dyn FnMut(Piece) -> io::Result<()>,
) -> io::Result<()> {
    let mut input = decoded(input);
    let mut whole = Collector::new(options, name);
    let collector = &mut whole;
    if options.persona.is_some() {
        agent_logs::read(input, name, collector)?;
        return collector.pieces.drain(..).try_for_each(take);
    }
    let mut head = Vec::new();
    match sniff(&mut input, &mut head, name, collector)? {
        Kind::Json => {
            if !head.trim_ascii().is_empty() && agent_logs::shows_in(input.fill_buf()?) {
                agent_logs::refuse_unasked(collector);
            }
            for record in JsonRecords::new(head.chain(input), name) {
                let record = record?;
                collector.source = record.source;
                read_json(record.payload, collector);
                collector.pieces.drain(..).try_for_each(&mut *take)?;
            }
            collector.source = name.to_owned();
            if PAGE_SIZES.contains(&collector.listed_issues) {
                collector.warn(format!(
                    "this may be one page of several: it lists exactly {} issues; `gh api --paginate`, or `gh issue list` with a higher --limit, fetches all",
                    collector.listed_issues
                ));
            }
        }
        kind => {
            input.take(limits::DOCUMENT_BYTES as u64 + 1).read_to_end(&mut head)?;
            match read_whole(&head, kind, name, collector) {
                Err(_) if agent_logs::shows_in(&head) => agent_logs::refuse_unasked(collector),
                Err(fault) => collector.refuse(head, fault),
                Ok(()) => {}
            }
        }
    }
    whole.finish().into_iter().try_for_each(take)
}

/// The records of an input that can only be JSON: lines, an array, or objects one after another.
pub fn json_records(input: impl Read, name: &str) -> impl Iterator<Item = io::Result<Record>> {
    JsonRecords::new(decoded(input), name)
}

/// UTF-16 is told by its byte order mark.
fn decoded(input: impl Read) -> impl BufRead {
    BufReader::with_capacity(
        64 << 10,
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input),
    )
}

/// Reads one Kafka record of another system's making. `None` if no adapter knows it.
pub fn read_message(payload: &[u8], source: &str, options: &Options) -> Option<Vec<Piece>> {
    if detect::opens_as_an_event(payload) {
        return None;
    }
    let mut collector = Collector::new(options, source);
    let text = str::from_utf8(payload).ok()?.trim_start_matches('\u{feff}');
    let is_known = match text.trim_start().as_bytes().first()? {
        b'{' | b'[' => detect::read(&serde_json::from_str(text).ok()?, &mut collector),
        b'<' => junit::read(text, &mut collector).map(|()| true),
        _ => Ok(table::read(text, source, &mut collector)),
    };
    match is_known {
        Ok(is_known) => is_known.then(|| collector.finish()),
        Err(fault) => {
            collector.refuse(payload, fault);
            Some(collector.finish())
        }
    }
}

/// Reads no further than it must, since a pipe may have nothing more to give for a while.
fn sniff(
    input: &mut impl BufRead,
    head: &mut Vec<u8>,
    name: &str,
    collector: &mut Collector,
) -> io::Result<Kind> {
    match collector.options.format {
        Format::Events => return Ok(Kind::Json),
        Format::Junit => return Ok(Kind::Xml),
        Format::Csv => return Ok(Kind::Text),
        _ => {}
    }
    let may_be_prose = is_prose(name, collector.options);
    let mut is_in_headers = false;
    for _ in 0..table::TITLE_ROWS * 2 {
        let is_first = head.trim_ascii().is_empty();
        let start = input.fill_buf()?.trim_ascii_start();
        let opens_a_list = start.strip_prefix(b"[").is_some_and(|rest| {
            rest.trim_ascii_start().first().is_none_or(|it| b"{[]".contains(it))
        });
        if (start.starts_with(b"{") || opens_a_list) && (is_first || !may_be_prose) {
            return Ok(Kind::Json);
        }
        if is_first && start.starts_with(b"<") && !may_be_prose {
            return Ok(Kind::Xml);
        }
        let mut line = Vec::new();
        if input.take(LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let text = String::from_utf8_lossy(&line);
        // What `curl -i` and `gh api -i` print first.
        is_in_headers =
            (is_in_headers || (is_first && text.starts_with("HTTP/"))) && !text.trim().is_empty();
        if is_in_headers {
            if text.to_lowercase().starts_with("link:") && text.contains("rel=\"next\"") {
                collector.warn_of_pages("its Link header names a next page");
            }
            head.push(b'\n');
            continue;
        }
        head.extend(&line);
        if table::header(&text).is_some() || (is_first && text.trim() == "---") {
            break;
        }
    }
    Ok(Kind::Text)
}

fn is_prose(name: &str, options: &Options) -> bool {
    let name = name.to_lowercase();
    options.format == Format::Manual
        || (options.format == Format::Auto
            && [".md", ".markdown", ".txt"].iter().any(|it| name.ends_with(it)))
}

fn read_json(payload: Vec<u8>, collector: &mut Collector) {
    if payload.len() > limits::DOCUMENT_BYTES {
        return collector.refuse(payload, too_large());
    }
    let is_own = collector.options.format == Format::Events || detect::opens_as_an_event(&payload);
    // What is not JSON at all is passed on too, to be told apart and refused in one place.
    let document = if is_own { None } else { serde_json::from_slice(&payload).ok() };
    match document.map_or(Ok(false), |document| detect::read(&document, collector)) {
        Ok(true) => {}
        Ok(false) if collector.is_an_agents_log && !is_own => {}
        Ok(false) => collector.pass(payload),
        Err(fault) => collector.refuse(payload, fault),
    }
}

fn too_large() -> Refusal {
    Refusal::record(format!(
        "it is over the limit of {} MiB for one document; split it",
        limits::DOCUMENT_BYTES >> 20
    ))
}

fn read_whole(
    bytes: &[u8],
    kind: Kind,
    name: &str,
    collector: &mut Collector,
) -> Result<(), Refusal> {
    if bytes.len() > limits::DOCUMENT_BYTES {
        return Err(too_large());
    }
    if bytes.contains(&0) {
        return Err(Refusal::record(
            "it holds NUL bytes, as UTF-16 or a binary file does; save it as UTF-8",
        ));
    }
    let text = str::from_utf8(bytes).map(Into::into).unwrap_or_else(|_| {
        collector.warn("it is not UTF-8, so it is read as Windows-1252; if accents look wrong, save it as UTF-8");
        encoding_rs::WINDOWS_1252.decode(bytes).0
    });
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match kind {
        Kind::Xml => junit::read(&text, collector),
        _ if text.trim().is_empty() => {
            collector.warn("it is empty");
            Ok(())
        }
        _ if let Some(state) =
            shipwright::state(&text).filter(|_| collector.options.format == Format::Auto) =>
        {
            shipwright::read_state(&state, collector)
        }
        _ if collector.options.format != Format::Manual && table::read(&text, name, collector) => {
            Ok(())
        }
        _ if is_prose(name, collector.options) => manual::read_text(&text, collector),
        _ => Err(Refusal::record(format!(
            "it opens with {:?}, and is not JSON, JUnit XML, or a table with the columns Issue key and Summary (JIRA), \
             ID and Title (Linear) or timestamp and value; for an issue in plain text, add --format manual",
            shorten(text.trim().lines().next().unwrap_or_default(), 80)
        ))),
    }
}
