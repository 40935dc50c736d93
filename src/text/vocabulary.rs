/// An enum that [`vocabulary!`] declared.
pub trait Vocabulary: Copy + std::str::FromStr<Err = String> {
    fn word(self) -> &'static str;
}

/// Declares an enum whose values are words in JSON, Avro and TOML alike.
///
/// They are Avro strings, not enums: an Avro symbol cannot hold a hyphen, and a new symbol would
/// break old readers. Reading ignores letter case and separators. The first value is the default.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident {
        $(#[$first_doc:meta])* $first:ident = $first_word:literal,
        $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            #[default]
            $(#[$first_doc])* $first,
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];

            /// The word for this value.
            pub const fn as_str(self) -> &'static str {
                match self {
                    Self::$first => $first_word,
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|it| $crate::text::same_word(it.as_str(), word));
                found.copied().ok_or_else(|| {
                    let words = [$first_word, $($word),*].join(", ");
                    format!("{:?} is not one of: {words}", $crate::text::shorten(word, 60))
                })
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "enum": [$first_word, $($word),*] })
            }
        }

        impl $crate::text::Vocabulary for $name {
            fn word(self) -> &'static str {
                self.as_str()
            }
        }
    };
}

pub(crate) use vocabulary;
