//! Reads and writes JSON without serde's derive macros, which would add a quarter to the time that a
//! build script waits for this crate. Code that needs the feature `full` uses those macros.

use serde_core::{Deserialize, Serializer, de, ser::SerializeStruct};
use std::path::{Path, PathBuf};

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

/// Writes a struct as an object. `field: value` writes that value in the field's place, `flatten`
/// adds the fields of a nested struct, and `skip` leaves fields out. It does not compile unless
/// every field is named.
macro_rules! to_object {
    ($type:ident { $($field:ident $(: $value:expr)?),* }
        $(flatten { $nested:ident })? $(skip { $($skipped:ident),* })?) => {
        impl crate::base::json::Fields for $type {
            fn count(&self) -> usize {
                [$(stringify!($field)),*].len() $(+ crate::base::json::Fields::count(&self.$nested))?
            }

            fn write<S: serde_core::ser::SerializeStruct>(&self, to: &mut S) -> Result<(), S::Error> {
                let Self { $($field,)* $($nested,)? $($($skipped: _,)*)? } = self;
                $(
                    $(let $field = &$value;)?
                    to.serialize_field(stringify!($field), $field)?;
                )*
                $(crate::base::json::Fields::write($nested, to)?;)?
                Ok(())
            }
        }

        impl serde_core::Serialize for $type {
            fn serialize<S: serde_core::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let count = crate::base::json::Fields::count(self);
                let mut object = to.serialize_struct(stringify!($type), count)?;
                crate::base::json::Fields::write(self, &mut object)?;
                serde_core::ser::SerializeStruct::end(object)
            }
        }
    };
}

pub(crate) use {as_text, as_word, from_object, to_object};

/// The fields that `to_object!` writes. A trait lets one struct write those of another.
pub(crate) trait Fields {
    fn count(&self) -> usize;

    fn write<S: SerializeStruct>(&self, to: &mut S) -> Result<(), S::Error>;
}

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

/// Turns `132.0` back into `132` in each of these fields, for a file that a tool has saved again.
pub(crate) fn restore_counts(object: &mut serde_json::Value, pointers: &[&str]) {
    for pointer in pointers {
        if let Some(value) = object.pointer_mut(pointer)
            && let Some(real) = value.as_f64().filter(|real| real.fract() == 0.0)
        {
            *value = (real as i64).into();
        }
    }
}

/// Serializes a path even if it is not UTF-8, which serde refuses.
pub(crate) fn lossy_path<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
}

/// The same for a list of paths.
pub(crate) fn lossy_paths<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    #[derive(Debug, PartialEq)]
    struct Sample {
        needed: u32,
        optional: Option<u32>,
    }
    from_object!(Sample, or_none { needed, optional });

    struct Outer {
        doubled: u32,
        sample: Sample,
        #[expect(dead_code, reason = "it is only there to be skipped")]
        secret: u32,
    }
    to_object!(Sample { needed, optional });
    to_object!(Outer { doubled: doubled * 2 } flatten { sample } skip { secret });

    #[test]
    fn fields_are_written_in_order_replaced_flattened_or_skipped() {
        let outer = Outer { doubled: 2, sample: Sample { needed: 1, optional: None }, secret: 7 };
        let written = serde_json::to_string(&outer).unwrap();
        assert_eq!(written, r#"{"doubled":4,"needed":1,"optional":null}"#);
        assert_eq!(super::Fields::count(&outer), 3);
    }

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
