//! The lines of a backup.
//!
//! | Line | Is |
//! |---|---|
//! | `portent backup 2` | The first |
//! | `projections N` | The version that processed the entries |
//! | Base64 | A record of the journal that was processed |
//! | `refused JSON`, `said KIND JSON` | The refusal, and each output, of the record before |
//! | `waiting BASE64` | A record that was not yet processed |
//! | JSON | A dead letter |
//! | `blake3 DIGEST` | The last: a digest of all the others |
//!
//! Format 1 has only the first, the last, the records and the dead letters.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Contents;
use crate::events::{DeadLetter, JournalEntry, json, limits};
use crate::processors::Verdict;
use crate::runtime::journal::Recorded;
use crate::runtime::{Error, Result, Sink};

const HEADER: &str = "portent backup ";
const FORMAT: u32 = 2;
const VERSION: &str = "projections";
const REFUSED: &str = "refused";
const SAID: &str = "said";
const WAITING: &str = "waiting";
const FOOTER: &str = "blake3";
/// A dead letter's escapes can more than double a record.
const LINE_BYTES: u64 = 8 * limits::RECORD_BYTES as u64;

pub fn processed_lines(record: &[u8], said: &Recorded, sink: Sink) -> io::Result<()> {
    sink(&BASE64_STANDARD.encode(record))?;
    if let Some(refusal) = said.refusal() {
        sink(&format!("{REFUSED} {}", json::line(refusal)))?;
    }
    said.outputs.iter().try_for_each(|(kind, line)| sink(&format!("{SAID} {kind} {line}")))
}

pub fn waiting_line(record: &[u8]) -> String {
    format!("{WAITING} {}", BASE64_STANDARD.encode(record))
}

pub struct Writer<W> {
    file: W,
    digest: blake3::Hasher,
    contents: Contents,
}

impl<W: Write> Writer<W> {
    pub fn new(file: W, version: u32) -> io::Result<Self> {
        let mut writer =
            Self { file, digest: blake3::Hasher::new(), contents: Contents::default() };
        writer.line(&format!("{HEADER}{FORMAT}"))?;
        writer.line(&format!("{VERSION} {version}")).map(|()| writer)
    }

    pub fn line(&mut self, line: &str) -> io::Result<()> {
        if line.starts_with('{') {
            self.contents.dead_letters += 1;
        } else if line.split_once(' ').is_none_or(|(word, _)| word == WAITING) {
            self.contents.events += 1;
        }
        writeln!(self.digest, "{line}").and_then(|()| writeln!(self.file, "{line}"))
    }

    pub fn finish(mut self) -> io::Result<Contents> {
        writeln!(self.file, "{FOOTER} {}", self.digest.finalize())?;
        self.file.flush().map(|()| self.contents)
    }
}

pub enum Item {
    Processed(JournalEntry, Recorded),
    Waiting(JournalEntry),
    Letter(DeadLetter),
}

pub struct Reader<F>(pub F);

impl<F: Read + Seek> Reader<F> {
    /// Reads the file from its start, and gives the version that it states.
    pub fn each(&mut self, mut take: impl FnMut(Item) -> Result<()>) -> Result<Option<u32>> {
        let (mut version, mut last) = (None, None);
        self.each_line(|number, line| {
            let damaged =
                |cause: String| fault(number, format!("it is damaged or cut short: {cause}"));
            match line.split_once(' ') {
                Some((VERSION, stated)) => {
                    version = Some(stated.parse().map_err(|it| damaged(format!("{it}")))?)
                }
                Some((word @ (REFUSED | SAID), rest)) => {
                    add_effect(&mut last, word, rest).map_err(damaged)?
                }
                _ => last.replace(item(line).map_err(damaged)?).map_or(Ok(()), &mut take)?,
            }
            Ok(())
        })?;
        last.map_or(Ok(()), take).map(|()| version)
    }

    /// Those between the header and the footer, both of which it checks.
    fn each_line(&mut self, mut take: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        self.0.rewind().map_err(|cause| Error::Halted(cause.to_string()))?;
        let (mut reader, mut digest) = (BufReader::new(&mut self.0), blake3::Hasher::new());
        let (mut text, mut is_ended) = (String::new(), false);
        for number in 1.. {
            text.clear();
            match reader.by_ref().take(LINE_BYTES).read_line(&mut text) {
                Ok(0) if digest.count() == 0 => return Err(Error::Halted("it is empty".into())),
                Ok(0) => break,
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(fault(
                        number,
                        "it is not text; a compressed backup must be unpacked first",
                    ));
                }
                Err(error) => return Err(fault(number, error)),
            }
            let line = text.trim_start_matches('\u{feff}').trim();
            match line.split_once(' ') {
                _ if line.is_empty() => continue,
                _ if is_ended => return Err(fault(number, "there is more after the backup's end")),
                _ if digest.count() == 0 => check_header(line).map_err(|it| fault(number, it))?,
                Some((FOOTER, stated)) if stated == digest.finalize().to_hex().as_str() => {
                    is_ended = true
                }
                Some((FOOTER, _)) => {
                    return Err(fault(
                        number,
                        "the digest does not match, so the backup has been changed",
                    ));
                }
                _ => take(number, line)?,
            }
            digest.update(line.as_bytes()).update(b"\n");
        }
        is_ended.then_some(()).ok_or_else(|| Error::Halted("the backup is cut short".into()))
    }
}

fn fault(number: u64, cause: impl std::fmt::Display) -> Error {
    Error::Halted(format!("line {number}: {cause}"))
}

fn check_header(line: &str) -> Result<(), &'static str> {
    match line.strip_prefix(HEADER).and_then(|it| it.parse().ok()) {
        Some(1..=FORMAT) => Ok(()),
        Some(_) => Err("a newer Portent wrote it"),
        None => Err("it is not a backup that `portent backup` wrote"),
    }
}

fn item(line: &str) -> Result<Item, String> {
    let entry =
        |text| JournalEntry::decode(&BASE64_STANDARD.decode(text).map_err(|it| it.to_string())?);
    match line.split_once(' ') {
        _ if line.starts_with('{') => {
            serde_json::from_str(line).map(Item::Letter).map_err(|it| it.to_string())
        }
        Some((WAITING, record)) => entry(record).map(Item::Waiting),
        _ => entry(line).map(|it| Item::Processed(it, Recorded::default())),
    }
}

fn add_effect(last: &mut Option<Item>, word: &str, rest: &str) -> Result<(), String> {
    let Some(Item::Processed(_, said)) = last else {
        return Err("it follows no record".into());
    };
    if word == REFUSED {
        said.verdict = Verdict::Refused(serde_json::from_str(rest).map_err(|it| it.to_string())?);
    } else {
        let (kind, line) = rest.split_once(' ').ok_or("it has no output")?;
        said.outputs.push((kind.parse()?, line.to_owned()));
    }
    Ok(())
}
