//! Reads and writes JSON without serde's derive macros, which would add a quarter to the time that a
//! build script waits for this crate. The feature `full` derives `Serialize` for the results.

use serde_core::{Deserialize, de};

/// Serializes a type as the text that its `Display` writes and its `FromStr` reads.
macro_rules! as_text {
    ($type:ty) => {
        impl serde_core::Serialize for $type {
            fn serialize<S: serde_core::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde_core::Deserialize<'de> for $type {
            fn deserialize<D: serde_core::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let parsed = String::deserialize(from)?.parse::<Self>();
                parsed.map_err(|error| serde_core::de::Error::custom(error.message()))
            }
        }
    };
}

/// Serializes an enum as one word for each variant. Any other word is read as `otherwise`.
macro_rules! as_word {
    ($type:ty { $($variant:ident $word:literal),* } otherwise $otherwise:expr) => {
        impl serde_core::Serialize for $type {
            fn serialize<S: serde_core::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(match self { $(Self::$variant => $word),* })
            }
        }

        impl<'de> serde_core::Deserialize<'de> for $type {
            fn deserialize<D: serde_core::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let known = match &*String::deserialize(from)? {
                    $($word => Some(Self::$variant),)*
                    _ => $otherwise,
                };
                known.ok_or_else(|| serde_core::de::Error::custom("unknown variant"))
            }
        }
    };
}

/// Reads a struct from an object, ignoring unknown fields. `absent` is [`or_default`] or
/// [`or_none`]. Fields after a semicolon are never read.
macro_rules! from_object {
    ($type:ident, $absent:ident { $($field:ident),* $(; $unread:ident)? }) => {
        impl<'de> serde_core::Deserialize<'de> for $type {
            fn deserialize<D: serde_core::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                struct Fields;
                impl<'de> serde_core::de::Visitor<'de> for Fields {
                    type Value = $type;

                    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        f.write_str("an object")
                    }

                    fn visit_map<M>(self, mut map: M) -> Result<$type, M::Error>
                    where
                        M: serde_core::de::MapAccess<'de>,
                    {
                        $(let mut $field = None;)*
                        while let Some(key) = map.next_key::<String>()? {
                            let is_repeated = match &*key {
                                $(stringify!($field) => $field.replace(map.next_value()?).is_some(),)*
                                _ => map.next_value::<serde_core::de::IgnoredAny>().map(|_| false)?,
                            };
                            if is_repeated {
                                return Err(serde_core::de::Error::custom(format!("{key} is given twice")));
                            }
                        }
                        Ok($type {
                            $($field: crate::base::json::$absent::<_, M::Error>($field, stringify!($field))?,)*
                            $($unread: Default::default(),)?
                        })
                    }
                }
                from.deserialize_map(Fields)
            }
        }
    };
}

pub(crate) use {as_text, as_word, from_object};

/// Any field may be absent.
pub(crate) fn or_default<T: Default, E>(read: Option<T>, _field: &'static str) -> Result<T, E> {
    Ok(read.unwrap_or_default())
}

/// Only an `Option` may be absent.
pub(crate) fn or_none<'de, T: Deserialize<'de>, E: de::Error>(
    read: Option<T>,
    field: &'static str,
) -> Result<T, E> {
    if let Some(value) = read {
        return Ok(value);
    }
    let null = de::value::UnitDeserializer::<E>::new();
    T::deserialize(null).map_err(|_| E::missing_field(field))
}

/// Serializes paths even if they are not UTF-8, which serde refuses.
#[cfg(feature = "full")]
pub(crate) mod lossy {
    use serde_core::{Serialize, Serializer};
    use std::path::{Path, PathBuf};

    pub(crate) fn path<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&path.display())
    }

    pub(crate) fn paths<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
    }

    pub(crate) fn option<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
        path.as_ref().map(|path| path.to_string_lossy()).serialize(to)
    }
}

#[cfg(test)]
mod tests {
    #[derive(Debug, PartialEq)]
    struct Sample {
        needed: u32,
        optional: Option<u32>,
    }
    from_object!(Sample, or_none { needed, optional });

    #[test]
    fn only_an_option_may_be_absent_and_no_field_twice() {
        let read = |text| serde_json::from_str::<Sample>(text).map_err(|error| error.to_string());
        assert_eq!(read(r#"{"new": [{}], "needed": 1}"#), Ok(Sample { needed: 1, optional: None }));
        assert!(read(r#"{"optional": 1}"#).unwrap_err().contains("missing field `needed`"));
        assert!(
            read(r#"{"needed": 1, "needed": 2}"#).unwrap_err().contains("needed is given twice")
        );
    }
}
