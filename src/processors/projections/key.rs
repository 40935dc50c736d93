//! Keys as bytes that sort like the tuples they stand for.

use crate::events::Timestamp;

/// Ends a text part. It sorts before every character, so `a` comes before `a/b`.
const END: u8 = 0;
/// Stands for a NUL inside a text part. UTF-8 never uses this byte.
const NUL: u8 = 0xFF;

/// A key or its first parts: text, numbers, times, or a tuple of keys.
pub trait Key {
    /// Appends the key to `bytes`.
    fn write(&self, bytes: &mut Vec<u8>);
}

impl Key for str {
    fn write(&self, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.extend_from_slice(self.as_bytes());
        if self.as_bytes().contains(&END) {
            bytes[start..].iter_mut().filter(|it| **it == END).for_each(|it| *it = NUL);
        }
        bytes.push(END);
    }
}

impl Key for String {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.as_str().write(bytes);
    }
}

impl Key for u64 {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.to_be_bytes());
    }
}

/// Times before 1970 are refused on the way in, so the sign needs no care.
impl Key for Timestamp {
    fn write(&self, bytes: &mut Vec<u8>) {
        (self.0 as u64).write(bytes);
    }
}

impl<K: Key + ?Sized> Key for &K {
    fn write(&self, bytes: &mut Vec<u8>) {
        (**self).write(bytes);
    }
}

/// An absent part writes nothing, which makes a shorter prefix.
impl<K: Key> Key for Option<K> {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.iter().for_each(|key| key.write(bytes));
    }
}

impl Key for () {
    fn write(&self, _: &mut Vec<u8>) {}
}

macro_rules! tuple_key {
    ($($type:ident $index:tt),*) => {
        impl<$($type: Key),*> Key for ($($type,)*) {
            fn write(&self, bytes: &mut Vec<u8>) {
                $(self.$index.write(bytes);)*
            }
        }
    };
}
tuple_key!(A 0, B 1);
tuple_key!(A 0, B 1, C 2);
tuple_key!(A 0, B 1, C 2, D 3);

/// Reads a key's parts back, in order.
pub struct KeyParts<'a>(pub &'a [u8]);

impl KeyParts<'_> {
    /// The next part, which is text.
    pub fn text(&mut self) -> String {
        let mut parts = self.0.splitn(2, |&byte| byte == END);
        let part = parts.next().unwrap_or_default().iter();
        self.0 = parts.next().unwrap_or_default();
        let bytes: Vec<_> = part.map(|&byte| if byte == NUL { END } else { byte }).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Passes over some text parts.
    pub fn skip(self, parts: usize) -> Self {
        Self(self.0.splitn(parts + 1, |&byte| byte == END).nth(parts).unwrap_or_default())
    }

    /// The next part, which is a number.
    pub fn number(&mut self) -> u64 {
        let (number, rest) = self.0.split_first_chunk().unwrap_or((&[0; 8], &[]));
        self.0 = rest;
        u64::from_be_bytes(*number)
    }
}

/// The first key after every key that starts with `prefix`, which holds at least one text part.
pub fn after_prefix(prefix: &[u8]) -> Vec<u8> {
    let kept = prefix.iter().rposition(|&byte| byte < u8::MAX).map_or(0, |last| last + 1);
    let mut bound = prefix[..kept].to_vec();
    if let Some(last) = bound.last_mut() {
        *last += 1;
    }
    bound
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(key: impl Key) -> Vec<u8> {
        let mut bytes = Vec::new();
        key.write(&mut bytes);
        bytes
    }

    #[test]
    fn parts_cannot_run_together() {
        assert_ne!(bytes(("a\0b", "c")), bytes(("a", "b\0c")));
        let key = bytes(("a\0é", 7, "|"));
        let mut parts = KeyParts(&key);
        assert_eq!((parts.text(), parts.number(), parts.text()), ("a\0é".into(), 7, "|".into()));
    }

    #[test]
    fn a_prefix_covers_its_own_keys_only() {
        let covered = bytes("src")..after_prefix(&bytes("src"));
        assert!(covered.contains(&bytes(("src", u64::MAX))));
        assert!(!covered.contains(&bytes("src/auth")));
    }
}
