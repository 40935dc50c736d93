//! Splits a stream of JSON into records without parsing it, so that one bad record spoils no other.

use std::io::{self, BufRead};

use super::Record;
use crate::events::limits;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The objects in JSON Lines, in an array, or pretty-printed one after another. Anything else comes
/// out as a record too, to be refused in its turn.
pub struct JsonRecords<R> {
    input: R,
    name: String,
    line: u64,
    /// The white space that opens the current line.
    indent: usize,
    at_line_start: bool,
    in_array: bool,
    /// Never more than one byte over the limit, however long the record is.
    payload: Vec<u8>,
}

impl<R: BufRead> JsonRecords<R> {
    /// `name` starts each record's source.
    pub fn new(input: R, name: &str) -> Self {
        Self {
            input,
            name: name.to_owned(),
            line: 1,
            indent: 0,
            at_line_start: true,
            in_array: false,
            payload: Vec::new(),
        }
    }

    fn read_record(&mut self) -> io::Result<Option<Record>> {
        let line = loop {
            // Files that were joined end to end have marks in the middle.
            if self.input.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
                self.input.consume(BYTE_ORDER_MARK.len());
            }
            let line = self.line;
            match self.peek()? {
                None if std::mem::take(&mut self.in_array) => self.payload.push(b'['),
                None => return Ok(None),
                Some(byte) if byte.is_ascii_whitespace() || (self.in_array && byte == b',') => {
                    self.skip(byte)
                }
                Some(b']') if self.in_array => {
                    self.skip(b']');
                    self.in_array = false;
                }
                Some(b'[') if !self.in_array => self.open_array()?,
                Some(byte) if byte == b'{' || self.in_array => self.read_value()?,
                Some(_) => self.read_to_line_end()?,
            }
            if !self.payload.is_empty() {
                break line;
            }
        };
        let mut payload = std::mem::take(&mut self.payload);
        if payload.len() <= limits::DOCUMENT_BYTES {
            payload.truncate(payload.trim_ascii_end().len());
        }
        Ok(Some(Record::new(format!("{}:{line}", self.name), payload)))
    }

    /// A bracket opens an array unless it opens a line like `[INFO] exporting`.
    fn open_array(&mut self) -> io::Result<()> {
        self.keep(b'[');
        while let Some(byte @ (b' ' | b'\t' | b'\r')) = self.peek()? {
            self.keep(byte);
        }
        self.in_array = matches!(self.peek()?, Some(b'{' | b'[' | b']' | b'\n'));
        if !self.in_array {
            return self.read_to_line_end();
        }
        self.payload.clear();
        Ok(())
    }

    fn read_value(&mut self) -> io::Result<()> {
        let own_indent = self.indent;
        let (mut depth, mut in_string, mut escaped) = (0u64, false, false);
        while let Some(byte) = self.peek()? {
            let starts_next_record =
                byte == b'{' && self.at_line_start && self.indent <= own_indent;
            match byte {
                b'\n' if depth == 0 => return Ok(()),
                // No JSON string holds a line break, so this one was cut short.
                b'\n' => (in_string, escaped) = (false, false),
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                _ if starts_next_record && depth > 0 => return Ok(()),
                b',' | b']' if depth == 0 => return Ok(()),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth <= 1 => {
                    self.keep(byte);
                    return self.read_trailer();
                }
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.keep(byte);
        }
        Ok(())
    }

    /// Text after the closing brace makes the whole line bad: taking the first half would be a guess.
    fn read_trailer(&mut self) -> io::Result<()> {
        let length = self.payload.len();
        while let Some(byte @ (b' ' | b'\t' | b'\r' | b',')) = self.peek()? {
            self.keep(byte);
        }
        match self.peek()? {
            None | Some(b'\n' | b'{' | 0xEF) => {}
            Some(b'"') => return self.read_to_line_end(),
            Some(_) if self.in_array => {}
            Some(_) => return self.read_to_line_end(),
        }
        self.payload.truncate(length);
        Ok(())
    }

    fn read_to_line_end(&mut self) -> io::Result<()> {
        while let Some(byte) = self.peek()?.filter(|&byte| byte != b'\n') {
            self.keep(byte);
        }
        Ok(())
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    fn keep(&mut self, byte: u8) {
        if self.payload.len() <= limits::DOCUMENT_BYTES {
            self.payload.push(byte);
        }
        self.skip(byte);
    }

    fn skip(&mut self, byte: u8) {
        self.input.consume(1);
        match byte {
            b'\n' => (self.line, self.indent, self.at_line_start) = (self.line + 1, 0, true),
            b' ' | b'\t' if self.at_line_start => self.indent += 1,
            _ => self.at_line_start = false,
        }
    }
}

impl<R: BufRead> Iterator for JsonRecords<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_record().transpose()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    fn split(input: &[u8]) -> Vec<String> {
        let show = |it: Record| format!("{} {}", it.source, String::from_utf8_lossy(&it.payload));
        JsonRecords::new(input, "f").map(|record| show(record.unwrap())).collect()
    }

    #[test]
    fn each_layout_gives_its_objects_and_their_lines() {
        assert_eq!(
            split(b"{\"a\":1}\r\n\r\n{\"b\":\"}\\\"\"},\n"),
            ["f:1 {\"a\":1}", "f:3 {\"b\":\"}\\\"\"}"]
        );
        assert_eq!(split(b"[{\"a\":[1]}, null, {}]"), ["f:1 {\"a\":[1]}", "f:1 null", "f:1 {}"]);
        assert_eq!(
            split(b"[\n  {\n    \"a\": 1\n  },\n  {}\n]\n[]"),
            ["f:2 {\n    \"a\": 1\n  }", "f:5 {}"]
        );
        assert_eq!(split("\u{feff}{}\n\u{feff}{}{}".as_bytes()), ["f:1 {}", "f:2 {}", "f:2 {}"]);
    }

    #[test]
    fn a_broken_record_takes_no_neighbour_with_it() {
        assert_eq!(
            split(b"[INFO] export\n{\"a\":\"cut\n{}\n{\"a\":1}, \"b\":2}\n{\"a\":[\n{}"),
            [
                "f:1 [INFO] export",
                "f:2 {\"a\":\"cut",
                "f:3 {}",
                "f:4 {\"a\":1}, \"b\":2}",
                "f:5 {\"a\":[",
                "f:6 {}"
            ]
        );
    }

    #[test]
    fn an_array_that_never_closes_is_reported() {
        assert_eq!(split(b"[{},\n"), ["f:1 {}", "f:2 ["]);
    }

    #[test]
    fn an_endless_record_takes_bounded_memory() {
        let input = b"{\"a\":\""
            .chain(io::repeat(b'x').take(limits::DOCUMENT_BYTES as u64))
            .chain(&b"\"}\n{}"[..]);
        let sizes: Vec<_> = JsonRecords::new(io::BufReader::new(input), "f")
            .map(|it| it.unwrap().payload.len())
            .collect();
        assert_eq!(sizes, [limits::DOCUMENT_BYTES + 1, 2]);
    }
}
