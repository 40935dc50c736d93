//! Avro's binary encoding of Portent's own types. `build.rs` writes each record's from its schema.
//!
//! The apache-avro crate matches fields by name as it goes, which costs about 10 µs an event.

use std::collections::BTreeMap;

use crate::events::journal::JournalRecord;
use crate::events::*;

/// A Rust type that is written as the Avro type for which `Wire` stands.
pub(crate) trait Carries<Wire>: Sized {
    fn write(&self, bytes: &mut Vec<u8>);
    /// Takes one value off the front of `input`.
    fn read(input: &mut &[u8]) -> Result<Self, String>;
}

/// Stands for Avro's `bytes`, which is not an array.
pub(crate) struct Bytes;

fn write_long(number: i64, bytes: &mut Vec<u8>) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
}

fn read_long(input: &mut &[u8]) -> Result<i64, String> {
    let mut zigzag = 0;
    for shift in (0..64).step_by(7) {
        let [byte] = read_array(input)?;
        zigzag |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 && (shift < 63 || byte < 2) {
            return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    Err("a number is too long".into())
}

fn cut_short() -> String {
    "it is cut short".into()
}

fn read_array<const LENGTH: usize>(input: &mut &[u8]) -> Result<[u8; LENGTH], String> {
    let (first, rest) = input.split_first_chunk().ok_or_else(cut_short)?;
    *input = rest;
    Ok(*first)
}

pub(crate) fn write_bytes(value: &[u8], bytes: &mut Vec<u8>) {
    write_long(value.len() as i64, bytes);
    bytes.extend_from_slice(value);
}

pub(crate) fn read_bytes<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], String> {
    let length = usize::try_from(read_long(input)?).map_err(|_| "a length is negative")?;
    input.split_off(..length).ok_or_else(cut_short)
}

pub(crate) fn read_str<'a>(input: &mut &'a [u8]) -> Result<&'a str, String> {
    str::from_utf8(read_bytes(input)?).map_err(|_| "a text is not UTF-8".into())
}

fn read_field<Wire, T: Carries<Wire>>(name: &str, input: &mut &[u8]) -> Result<T, String> {
    T::read(input).map_err(|cause| format!("{name}: {cause}"))
}

impl Carries<String> for String {
    fn write(&self, bytes: &mut Vec<u8>) {
        write_bytes(self.as_bytes(), bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        read_str(input).map(Into::into)
    }
}

impl<T: crate::text::Vocabulary> Carries<String> for T {
    fn write(&self, bytes: &mut Vec<u8>) {
        write_bytes(self.word().as_bytes(), bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        read_str(input)?.parse()
    }
}

impl Carries<Bytes> for Vec<u8> {
    fn write(&self, bytes: &mut Vec<u8>) {
        write_bytes(self, bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        read_bytes(input).map(Into::into)
    }
}

impl Carries<f64> for f64 {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.to_le_bytes());
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        read_array(input).map(Self::from_le_bytes)
    }
}

impl Carries<u32> for u32 {
    fn write(&self, bytes: &mut Vec<u8>) {
        write_long((*self).into(), bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        let number = read_long(input)?;
        number.try_into().map_err(|_| format!("{number} is not from 0 to {}", Self::MAX))
    }
}

/// For the counts that grow with a journal.
impl Carries<u32> for u64 {
    fn write(&self, bytes: &mut Vec<u8>) {
        write_long(*self as i64, bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        let number = read_long(input)?;
        number.try_into().map_err(|_| format!("{number} is negative"))
    }
}

impl Carries<Timestamp> for Timestamp {
    fn write(&self, bytes: &mut Vec<u8>) {
        write_long(self.0, bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        read_long(input).map(Self)
    }
}

impl Carries<bool> for bool {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push((*self).into());
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        match read_array(input)? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            [other] => Err(format!("{other} is neither true nor false")),
        }
    }
}

/// A union with null first.
impl<Wire, T: Carries<Wire>> Carries<Option<Wire>> for Option<T> {
    fn write(&self, bytes: &mut Vec<u8>) {
        write_long(self.is_some().into(), bytes);
        self.iter().for_each(|value| value.write(bytes));
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        match read_long(input)? {
            0 => Ok(None),
            1 => T::read(input).map(Some),
            other => Err(format!("its union has no branch {other}")),
        }
    }
}

impl<Wire, T: Carries<Wire>> Carries<Vec<Wire>> for Vec<T> {
    fn write(&self, bytes: &mut Vec<u8>) {
        if !self.is_empty() {
            write_long(self.len() as i64, bytes);
            self.iter().for_each(|item| item.write(bytes));
        }
        write_long(0, bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        read_blocks(input, T::read)
    }
}

impl<Wire, T: Carries<Wire>> Carries<BTreeMap<String, Wire>> for BTreeMap<String, T> {
    fn write(&self, bytes: &mut Vec<u8>) {
        if !self.is_empty() {
            write_long(self.len() as i64, bytes);
            for (key, value) in self {
                write_bytes(key.as_bytes(), bytes);
                value.write(bytes);
            }
        }
        write_long(0, bytes);
    }

    fn read(input: &mut &[u8]) -> Result<Self, String> {
        read_blocks(input, |input| Ok((read_str(input)?.to_owned(), T::read(input)?)))
            .map(Self::from_iter)
    }
}

/// Every item takes a byte at least, so a false count soon runs out of input.
fn read_blocks<T>(
    input: &mut &[u8],
    read_item: fn(&mut &[u8]) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let mut items = Vec::new();
    loop {
        let count = read_long(input)?;
        match count {
            0 => return Ok(items),
            // The block's size in bytes follows a negative count.
            ..0 => _ = read_long(input)?,
            _ => {}
        }
        for _ in 0..count.unsigned_abs() {
            items.push(read_item(input)?);
        }
    }
}

include!(concat!(env!("OUT_DIR"), "/records.rs"));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_in_the_specification() {
        let most = [0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x01];
        let cases: [(i64, &[u8]); 5] =
            [(0, &[0]), (-1, &[1]), (-64, &[0x7F]), (64, &[0x80, 1]), (i64::MIN, &most)];
        for (number, mut expected) in cases {
            let mut bytes = Vec::new();
            write_long(number, &mut bytes);
            assert_eq!(bytes, expected);
            assert_eq!(read_long(&mut expected), Ok(number));
        }
        assert!(read_long(&mut &[0xFF; 11][..]).is_err());
    }

    #[test]
    fn an_array_may_come_in_blocks_with_or_without_their_size() {
        let read = |mut input: &[u8]| <Vec<u32> as Carries<Vec<u32>>>::read(&mut input);
        assert_eq!(read(&[3, 4, 6, 54, 2, 8, 0]), Ok(vec![3, 27, 4]));
        assert_eq!(read(&[0xFE, 0xFF, 0xFF, 0x7F, 2]), Err(cut_short()));
    }
}
