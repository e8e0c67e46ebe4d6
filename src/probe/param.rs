//! A probe's parameters: their values, and the macros that they become.

use super::code_value::{self, is_type_name};
use crate::{
    Code, Error,
    base::{
        error::Result,
        text::{self, is_word},
    },
};
use serde_json::Value;
use std::fmt;

/// The value of a parameter: a number, a `bool`, or text. Unless the source declares the parameter,
/// text means what it would to `-D`: `float` is the type, and `"a"` with its quotes is a string.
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

    /// Text as on a command line. Unlike a `&str`, it can be a declared number or `bool` too.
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
    /// The name of a C++ type, which arrives as code.
    Type,
    /// A literal such as `1.5f`, a name, a type or a constant expression, which arrives as code.
    Code,
}

crate::base::json::as_word!(ParamType {
    Int "int", Float "float", Bool "bool", String "string", Type "type", Code "code"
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

/// A whole number that a tool has saved as `132.0`.
fn whole_real(real: f64) -> Option<Value> {
    const MOST_EXACT: f64 = (1u64 << 53) as f64;
    (real.fract() == 0.0 && real.abs() <= MOST_EXACT).then(|| (real as i64).into())
}

/// As C++, Python and spreadsheets write it.
fn truth(word: &str) -> Option<Value> {
    match word {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => None,
    }
}

impl ParamType {
    pub(super) fn read(self, text: &str) -> Option<Value> {
        let word = text.trim();
        match self {
            Self::Int if word.contains('.') => whole_real(word.parse().ok()?),
            Self::Int => whole_number(word),
            Self::Float => word.parse::<f64>().ok().filter(|n| n.is_finite()).map(Value::from),
            Self::Bool if word == "0" || word == "1" => Some((word == "1").into()),
            Self::Bool => truth(word),
            Self::String => Some(text.into()),
            Self::Type => is_type_name(word).then(|| word.into()),
            Self::Code => code_value::is_allowed(word).then(|| word.into()),
        }
    }

    pub(super) fn accept(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::String | Self::Type | Self::Code, Value::String(text)) => self.read(text),
            (Self::Code, other) => self.read(&other.to_string()),
            (Self::Int, real) if real.is_f64() => whole_real(real.as_f64()?),
            (Self::Float, _) => value.as_f64().map(Value::from),
            _ => (Self::of(value) == Some(self)).then(|| value.clone()),
        }
    }

    pub(crate) fn is_code(self) -> bool {
        matches!(self, Self::Type | Self::Code)
    }

    pub(crate) fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => Some(if number.is_f64() { Self::Float } else { Self::Int }),
            Value::Bool(_) => Some(Self::Bool),
            Value::String(_) => Some(Self::String),
            _ => None,
        }
    }
}

/// The value that a program's output looks like. A whole number too long for 64 bits stays text.
pub(crate) fn infer(text: &str) -> Value {
    let as_real =
        || if text.contains(['.', 'e', 'E']) { ParamType::Float.read(text) } else { None };
    let typed = whole_number(text.trim()).or_else(as_real);
    typed
        .or_else(|| text.trim().parse::<bool>().ok().map(Value::from))
        .unwrap_or_else(|| text.into())
}

/// What `-DNAME=text` would mean, or how to write it if that is refused.
fn as_with_define(text: &str) -> Result<(ParamType, Value), &'static str> {
    let word = text.trim();
    let digits = word.trim_start_matches(['-', '+']);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        if digits.len() > 1 && digits.starts_with('0') {
            return Err("to C, a leading 0 means octal; write it without");
        }
        if whole_number(word).is_none() {
            return Err("give a whole number of up to 64 bits");
        }
    }
    // To C, such a number is unsigned in hexadecimal, and a `long` in decimal.
    let is_unsigned_hex = digits.starts_with("0x")
        && whole_number(digits).and_then(|size| size.as_u64()).is_some_and(|size| size >> 31 == 1);
    let value = truth(word).unwrap_or_else(|| infer(word));
    if let Some(kind) = ParamType::of(&value).filter(|_| !value.is_string() && !is_unsigned_hex) {
        return Ok((kind, value));
    }
    if word.starts_with('"')
        && let Ok(string) = serde_json::from_str::<String>(word)
    {
        return Ok((ParamType::String, string.into()));
    }
    let code = ParamType::Code.read(word).map(|code| (ParamType::Code, code));
    code.ok_or(
        "give a literal, a name, a type or a constant expression; for a string, add double quotes \
        or declare it, with `// cuprobe-param NAME: string`",
    )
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
        let bound = |kind, value| Self { name: name.into(), kind, value };
        let (value, shown) = match (&param.0, declared) {
            (Given::Text(text) | Given::Typed(Value::String(text)), None) => {
                let (kind, value) = as_with_define(text).map_err(|fix| {
                    let message = format!("{name} cannot be {:?}", text::excerpt(text));
                    Error::new(Code::BadParam, message).with_fix(fix)
                })?;
                return Ok(bound(kind, value));
            }
            (Given::Text(text), Some(kind)) => (kind.read(text), format!("{text:?}")),
            (Given::Typed(value), Some(kind)) => (kind.accept(value), value.to_string()),
            (Given::Typed(value), None) => (Some(value.clone()), "not finite".into()),
        };
        let typed = value.and_then(|value| Some(bound(declared.or(ParamType::of(&value))?, value)));
        typed.ok_or_else(|| {
            let kind = declared.unwrap_or(ParamType::Float);
            let message = format!("{name} is {}, which is no {kind}", text::excerpt(&shown));
            Error::new(Code::BadParam, message)
                .with_fix(format!("give {name} a value of that type"))
        })
    }

    /// The value as C++ writes it.
    pub(crate) fn code(&self) -> String {
        match &self.value {
            Value::String(code) if self.kind.is_code() => code.clone(),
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
    fn an_undeclared_value_means_what_it_would_to_the_compiler() {
        let unchanged = [
            "float",
            "unsigned long",
            "cutlass::half_t",
            "pair<int,int>",
            "Mode::Fast",
            "1.5f",
            "16u",
            "0x80000000",
            "1ULL << 20",
            "(4 * 32)",
            "BM / 2",
            "sizeof(float)",
            "'x'",
            "",
            "\"a b\"",
            "true",
        ];
        for (text, expected) in unchanged.map(|text| (text, text)).into_iter().chain([
            ("-0x10", "(-16)"),
            ("18446744073709551615", "18446744073709551615ULL"),
            ("1e3", "1000.0"),
            ("False", "false"),
            ("TRUE", "true"),
            (r#""\"; f(); \"""#, r#""\"; f(); \"""#),
        ]) {
            assert_eq!(code(None, text).as_deref(), Some(expected));
            let from_python = Binding::new("X", None, &text.into()).unwrap();
            assert_eq!(from_python.code(), expected);
        }
    }

    #[test]
    fn an_undeclared_value_that_is_unclear_or_could_add_code_is_refused() {
        for text in [
            "010",
            "18446744073709551616",
            "/tmp/a",
            "1\n#include <x>",
            "1; f()",
            "f(1)",
            "f<1>(2)",
            "(f)(2)",
            "1) + (2",
            "a = 1",
            "a++",
            "1 // x",
            "1 /*",
            "1 \\",
            "\"a\"; f(); \"b\"",
            "{1}",
            "_Pragma (x)",
            "<% %>",
            "a<:1:>",
            "1, 2",
            "'\\'",
        ] {
            assert_eq!(code(None, text), None, "{text}");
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
            (Bool, "False", Some("false")),
            (Int, "010", Some("10")),
            (Int, "132.0", Some("132")),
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
