//! A probe's parameters: their values, and the macros that they become.

use crate::{
    Code, Error,
    base::{
        error::Result,
        text::{self, is_word},
    },
};
use serde_json::Value;
use std::fmt;

/// The value of a parameter: a number, a `bool`, a string, or text whose type is to be inferred.
#[derive(Clone, Debug, PartialEq)]
pub struct Param(Given);

#[derive(Clone, Debug, PartialEq)]
enum Given {
    Typed(Value),
    Text(String),
}

impl Param {
    /// A value from a JSON file, unless it is null, a list or an object.
    pub(crate) fn from_json(value: &Value) -> Option<Self> {
        ParamType::of(value).map(|_| Self(Given::Typed(value.clone())))
    }

    /// Text as on a command line. It takes its declared type, or else the first of `int`, `float`,
    /// `bool` and `string` that fits.
    pub fn infer(text: impl Into<String>) -> Self {
        Self(Given::Text(text.into()))
    }

    /// Like [`infer`](Self::infer) for `a,b,c`. The commas in `pair<int,int>` separate nothing, and
    /// `\,` is a comma.
    pub fn infer_list(list: &str) -> Vec<Self> {
        let (mut items, mut item, mut depth) = (Vec::new(), String::new(), 0u32);
        let last_close = list.rfind('>');
        for (at, c) in list.char_indices() {
            match c {
                ',' if item.ends_with('\\') => drop(item.pop()),
                ',' if depth == 0 => {
                    items.push(std::mem::take(&mut item));
                    continue;
                }
                '<' if item.ends_with(is_word) && last_close > Some(at) => depth += 1,
                '>' => depth = depth.saturating_sub(1),
                _ => {}
            }
            item.push(c);
        }
        items.extend((!list.is_empty()).then_some(item));
        items.into_iter().map(Self::infer).collect()
    }
}

macro_rules! typed {
    ($($type:ty),*) => {$(
        impl From<$type> for Param {
            fn from(value: $type) -> Self {
                Self(Given::Typed(value.into()))
            }
        }
    )*};
}
typed!(i32, i64, u32, u64, usize, f64, bool, &str, String);

/// The type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamType {
    /// A whole number of up to 64 bits.
    Int,
    /// A finite `double`.
    Float,
    /// `true` or `false`.
    Bool,
    /// Any text, which arrives as a string literal.
    String,
    /// The name of a C++ type, which arrives as code. It is never inferred.
    Type,
}

crate::base::json::as_word!(ParamType {
    Int "int", Float "float", Bool "bool", String "string", Type "type"
} otherwise None);

impl fmt::Display for ParamType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

fn whole_number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, radix) = unsigned.strip_prefix("0x").map_or((unsigned, 10), |hex| (hex, 16));
    // `from_str_radix` would take a second sign.
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        i64::try_from(-i128::from(size)).ok().map(Value::from)
    } else {
        Some(size.into())
    }
}

fn is_type_name(text: &str) -> bool {
    let depth = text.chars().try_fold(0u32, |depth, c| match c {
        '<' => Some(depth + 1),
        '>' => depth.checked_sub(1),
        ',' | '-' => (depth > 0).then_some(depth),
        _ => (is_word(c) || ":*& ".contains(c)).then_some(depth),
    });
    depth == Some(0) && text.starts_with(|c: char| c.is_ascii_alphabetic() || "_:".contains(c))
}

impl ParamType {
    pub(super) fn read(self, text: &str) -> Option<Value> {
        let word = text.trim();
        match self {
            Self::Int => whole_number(word),
            Self::Float => word.parse::<f64>().ok().filter(|n| n.is_finite()).map(Value::from),
            Self::Bool if word == "0" || word == "1" => Some((word == "1").into()),
            Self::Bool => word.parse::<bool>().ok().map(Value::from),
            Self::String => Some(text.into()),
            Self::Type => is_type_name(word).then(|| word.into()),
        }
    }

    pub(super) fn accept(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::String | Self::Type, Value::String(text)) => self.read(text),
            (Self::Float, _) => value.as_f64().map(Value::from),
            _ => (Self::of(value) == Some(self)).then(|| value.clone()),
        }
    }

    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => Some(if number.is_f64() { Self::Float } else { Self::Int }),
            Value::Bool(_) => Some(Self::Bool),
            Value::String(_) => Some(Self::String),
            _ => None,
        }
    }
}

/// The value that `text` looks like. A whole number too long for 64 bits keeps its digits as text.
pub(crate) fn infer(text: &str) -> Value {
    let as_real =
        || if text.contains(['.', 'e', 'E']) { ParamType::Float.read(text) } else { None };
    let typed = ParamType::Int.read(text).or_else(as_real).or_else(|| ParamType::Bool.read(text));
    typed.unwrap_or_else(|| text.into())
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_identifier =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_word);
    let is_taken = name.starts_with("CUPROBE_") || name.starts_with("__") || name == "defined";
    if !is_identifier || is_taken {
        return Err(Error::new(Code::BadParam, format!("{name:?} cannot name a parameter"))
            .with_fix("use a C identifier that starts with neither CUPROBE_ nor two underscores"));
    }
    Ok(())
}

/// A parameter with a value that has been checked.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binding {
    pub name: String,
    pub kind: ParamType,
    pub value: Value,
}

impl Binding {
    pub(crate) fn new(name: &str, declared: Option<ParamType>, param: &Param) -> Result<Self> {
        let (value, shown) = match (&param.0, declared) {
            (Given::Text(text), Some(kind)) => (kind.read(text), format!("{text:?}")),
            (Given::Text(text), None) => (Some(infer(text)), String::new()),
            (Given::Typed(value), Some(kind)) => (kind.accept(value), value.to_string()),
            (Given::Typed(value), None) => (Some(value.clone()), "not finite".into()),
        };
        let typed = value.and_then(|value| Some((declared.or(ParamType::of(&value))?, value)));
        typed.map(|(kind, value)| Self { name: name.into(), kind, value }).ok_or_else(|| {
            let kind = declared.unwrap_or(ParamType::Float);
            let message = format!("{name} is {}, which is no {kind}", text::excerpt(&shown));
            Error::new(Code::BadParam, message)
                .with_fix(format!("give {name} a value of that type"))
        })
    }

    /// The value as C++ writes it.
    pub(crate) fn code(&self) -> String {
        match &self.value {
            Value::String(name) if self.kind == ParamType::Type => name.clone(),
            Value::String(text) => text::c_string(text),
            // C has no literal for the least number, only a minus before one that is too large.
            least if *least == i64::MIN => "(-9223372036854775807LL - 1)".into(),
            large if large.is_u64() && !large.is_i64() => format!("{large}ULL"),
            other if other.to_string().starts_with('-') => format!("({other})"),
            other => other.to_string(),
        }
    }

    pub(crate) fn definition(&self) -> String {
        format!("#define {} {}\n", self.name, self.code())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(declared: Option<ParamType>, text: &str) -> Option<String> {
        let binding = Binding::new("X", declared, &Param::infer(text)).ok()?;
        Some(binding.definition().trim_start_matches("#define X ").trim_end().into())
    }

    #[test]
    fn inferred_values_become_literals_and_never_code() {
        for (text, expected) in [
            ("010", "10"),
            ("-0x10", "(-16)"),
            ("18446744073709551615", "18446744073709551615ULL"),
            ("18446744073709551616", "\"18446744073709551616\""),
            ("1e3", "1000.0"),
            ("1e999", "\"1e999\""),
            ("nan", "\"nan\""),
            ("--1", "\"--1\""),
            ("true", "true"),
            ("float", "\"float\""),
            ("1\n#include <x>", "\"1\\012#include <x>\""),
        ] {
            assert_eq!(code(None, text).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_declared_type_decides() {
        use ParamType::{Bool, Float, Int, String, Type};
        for (kind, text, expected) in [
            (String, "12", Some("\"12\"")),
            (Float, "2", Some("2.0")),
            (Bool, "1", Some("true")),
            (Type, "std::array<unsigned int, 4> *", Some("std::array<unsigned int, 4> *")),
            (Int, "2.5", None),
            (Int, "", None),
            (Float, "inf", None),
            (Type, "int; evil()", None),
            (Type, "int x, y", None),
            (Type, "a<b", None),
        ] {
            assert_eq!(code(Some(kind), text).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn lists_are_split_at_their_own_commas_only() {
        let parts = |texts: &[&str]| texts.iter().copied().map(Param::infer).collect::<Vec<_>>();
        assert_eq!(Param::infer_list("p<a,q<b,c>>,int"), parts(&["p<a,q<b,c>>", "int"]));
        assert_eq!(Param::infer_list("<,>,a<b,x\\,y,"), parts(&["<", ">", "a<b", "x,y", ""]));
    }
}
