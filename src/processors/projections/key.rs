//! Typed keys. A table declares its columns, and only values of their types fit its key.

use crate::events::Timestamp;

/// Ends a text. It sorts before every character, so `a` comes before `a/b`.
pub const END: u8 = 0;
/// Stands for a NUL inside a text. UTF-8 never uses this byte.
const NUL: u8 = 0xFF;

/// How a column is laid out in a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Text,
    /// As the number that the workspace gave the text, which is short but not in the text's order.
    Interned,
    Number,
    /// Any number of texts. It can only be the last column.
    Segments,
}

/// One part of a key, as a caller gives it.
pub enum Part<'a> {
    Text(&'a str),
    Number(u64),
    Segments(&'a [String]),
    /// Ends a prefix early.
    Absent,
}

/// One part of a key, as it is read back.
#[derive(Debug)]
pub enum Decoded {
    Text(String),
    Number(u64),
    Segments(Vec<String>),
}

impl std::fmt::Display for Decoded {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Segments(all) => all.join(" ").fmt(formatter),
        }
    }
}

/// One column of a key.
pub trait Column {
    type Value: Ord;
    const ENCODING: Encoding;
    fn value(decoded: Decoded) -> Option<Self::Value>;
}

/// What a caller may give for a column whose values are `Self::Owned`.
pub trait Value {
    type Owned;
    fn part(&self) -> Part<'_>;
}

macro_rules! columns {
    ($($(#[$doc:meta])* $name:ident: $value:ty, $encoding:ident, $decoded:pat => $read:expr;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl super::Column for $name {
            type Value = $value;
            const ENCODING: super::Encoding = super::Encoding::$encoding;

            fn value(decoded: Decoded) -> Option<$value> {
                if let $decoded = decoded { Some($read) } else { None }
            }
        }
    )*};
}

/// The columns that keys are made of.
pub mod columns {
    use super::{Decoded, Timestamp};

    columns! {
        Text: String, Text, Decoded::Text(it) => it;
        /// A text that recurs in many keys.
        Name: String, Interned, Decoded::Text(it) => it;
        Number: u64, Number, Decoded::Number(it) => it;
        /// Times before 1970 are refused on the way in, so the sign needs no care.
        Time: Timestamp, Number, Decoded::Number(it) => Timestamp(it as i64);
        Segments: Vec<String>, Segments, Decoded::Segments(it) => it;
    }

    pub type RepoName = Name;
    pub type PersonaName = Name;
    pub type SystemId = Name;
    /// Not interned, since a workspace's issues never stop growing in number.
    pub type IssueId = Text;
}

macro_rules! values {
    ($($type:ty as $owned:ty: $it:ident => $part:expr;)*) => {$(
        impl Value for $type {
            type Owned = $owned;

            fn part(&self) -> Part<'_> {
                let $it = self;
                $part
            }
        }
    )*};
}

values! {
    str as String: it => Part::Text(it);
    String as String: it => Part::Text(it);
    u64 as u64: it => Part::Number(*it);
    Timestamp as Timestamp: it => Part::Number(it.0 as u64);
    Vec<String> as Vec<String>: it => Part::Segments(it);
}

impl<V: Value + ?Sized> Value for &V {
    type Owned = V::Owned;

    fn part(&self) -> Part<'_> {
        (**self).part()
    }
}

impl<V: Value> Value for Option<V> {
    type Owned = V::Owned;

    fn part(&self) -> Part<'_> {
        self.as_ref().map_or(Part::Absent, V::part)
    }
}

/// A tuple of columns.
pub trait Columns {
    /// A tuple of their values.
    type Values: Ord;
    const ENCODINGS: &[Encoding];
    fn values(decoded: Vec<Decoded>) -> Option<Self::Values>;
}

/// Values for the first of the columns `K`: nothing, one value, or a tuple of values.
pub trait Prefix<K> {
    fn parts(&self) -> impl Iterator<Item = Part<'_>>;
}

/// Values for all of the columns `K`.
pub trait Key<K>: Prefix<K> {}

impl<K> Prefix<K> for () {
    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        std::iter::empty()
    }
}

impl Key<()> for () {}

impl Columns for () {
    type Values = ();
    const ENCODINGS: &[Encoding] = &[];

    fn values(_: Vec<Decoded>) -> Option<()> {
        Some(())
    }
}

impl<A: Column, V: Value<Owned = A::Value>> Key<(A,)> for V {}

/// Takes the columns with a value each, and then those that a prefix leaves out.
macro_rules! prefixes {
    ([$A:ident $V:ident 0] [$($rest:ident)*]) => {
        impl<$A: Column, $($rest,)* $V: Value<Owned = $A::Value>> Prefix<($A, $($rest,)*)> for $V {
            fn parts(&self) -> impl Iterator<Item = Part<'_>> {
                std::iter::once(self.part())
            }
        }
    };
    ([$($A:ident $V:ident $index:tt)*] [$($rest:ident)*]) => {
        impl<$($A: Column, $V: Value<Owned = $A::Value>,)* $($rest),*> Prefix<($($A,)* $($rest,)*)>
            for ($($V,)*)
        {
            fn parts(&self) -> impl Iterator<Item = Part<'_>> {
                [$(self.$index.part()),*].into_iter()
            }
        }
    };
}

/// Moves one column at a time from the second list to the first, to reach every prefix.
macro_rules! tuple {
    ([$($done:tt)*] []) => {};
    ([$($done:tt)*] [$A:ident $V:ident $index:tt $($B:ident $W:ident $later:tt)*]) => {
        prefixes!([$($done)* $A $V $index] [$($B)*]);
        tuple!([$($done)* $A $V $index] [$($B $W $later)*]);
    };
}

macro_rules! keys {
    ($([$($A:ident $V:ident $index:tt)*])*) => {$(
        tuple!([] [$($A $V $index)*]);

        impl<$($A: Column),*> Columns for ($($A,)*) {
            type Values = ($($A::Value,)*);
            const ENCODINGS: &[Encoding] = &[$($A::ENCODING),*];

            fn values(decoded: Vec<Decoded>) -> Option<Self::Values> {
                let mut decoded = decoded.into_iter();
                Some(($($A::value(decoded.next()?)?,)*))
            }
        }

        impl<$($A: Column, $V: Value<Owned = $A::Value>),*> Key<($($A,)*)> for ($($V,)*)
        where
            Self: Prefix<($($A,)*)>,
        {
        }
    )*};
}

keys! {
    [A T 0]
    [A T 0 B U 1]
    [A T 0 B U 1 C V 2]
    [A T 0 B U 1 C V 2 D W 3]
    [A T 0 B U 1 C V 2 D W 3 E X 4]
    [A T 0 B U 1 C V 2 D W 3 E X 4 F Y 5]
}

pub fn write_text(bytes: &mut Vec<u8>, text: &str) {
    let start = bytes.len();
    bytes.extend_from_slice(text.as_bytes());
    if text.as_bytes().contains(&END) {
        bytes[start..].iter_mut().filter(|it| **it == END).for_each(|it| *it = NUL);
    }
    bytes.push(END);
}

/// Takes a text from the front of `bytes`.
pub fn read_text(bytes: &mut &[u8]) -> Option<String> {
    let (text, rest) = bytes.split_at(bytes.iter().position(|&it| it == END)?);
    *bytes = &rest[1..];
    String::from_utf8(text.iter().map(|&it| if it == NUL { END } else { it }).collect()).ok()
}

/// The first key after every key that starts with `prefix`.
pub fn after_prefix(prefix: &[u8]) -> Vec<u8> {
    let kept = prefix.iter().rposition(|&byte| byte < u8::MAX).map_or(0, |last| last + 1);
    let mut bound = prefix[..kept].to_vec();
    if let Some(last) = bound.last_mut() {
        *last += 1;
    }
    bound
}
