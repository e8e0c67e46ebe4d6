//! The comments in which a probe declares its parameters.

use super::param::check_name;
use crate::{
    Code, Error, ParamType,
    base::{error::Result, text},
};
use serde_core::{Serialize, Serializer, ser::SerializeStruct};
use serde_json::Value;
use std::collections::HashSet;

const KEYWORD: &str = "cuprobe-param";

/// A parameter that a probe declares, as in `// cuprobe-param BLOCK: int = 256`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declaration {
    /// The macro's name.
    pub name: String,
    /// Its type.
    pub kind: ParamType,
    /// Its value if none is given; without one, it must be given.
    pub default: Option<Value>,
}

impl Serialize for Declaration {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self { name, kind, default } = self;
        let mut object = to.serialize_struct("Declaration", 3)?;
        object.serialize_field("name", name)?;
        object.serialize_field("type", kind)?;
        object.serialize_field("default", default)?;
        object.end()
    }
}

fn before_comment(text: &str) -> &str {
    text.split("//").next().unwrap_or_default()
}

/// Reads what follows the `=`, up to any comment.
fn parse_default(kind: ParamType, text: &str) -> Option<Value> {
    if text.trim_start().starts_with('"') {
        let mut literals = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let quoted = literals.next()?.ok()?;
        let rest = before_comment(&text[literals.byte_offset()..]);
        return if rest.trim().is_empty() { kind.accept(&quoted.into()) } else { None };
    }
    if kind != ParamType::String {
        return kind.read(before_comment(text).trim());
    }
    // In bare text, as in a URL, `//` starts a comment only after a space.
    let comment = text.match_indices("//").find(|(at, _)| text[..*at].ends_with([' ', '\t']));
    kind.read(text[..comment.map_or(text.len(), |(at, _)| at)].trim())
}

impl Declaration {
    fn parse(text: &str) -> Option<Self> {
        let (head, default) = match before_comment(text).split_once('=') {
            Some((head, _)) => (head, Some(&text[head.len() + 1..])),
            None => (before_comment(text), None),
        };
        let (name, kind) = head.split_once(':')?;
        check_name(name.trim()).ok()?;
        let kind: ParamType = serde_json::from_value(kind.trim().into()).ok()?;
        let default = match default {
            Some(text) => Some(parse_default(kind, text)?),
            None => None,
        };
        Some(Self { name: name.trim().into(), kind, default })
    }

    pub(crate) fn all_in(source: &str, file: &str) -> Result<Vec<Self>> {
        let (mut all, mut names) = (Vec::new(), HashSet::new());
        // To the compiler, a lone CR ends a line too.
        let lines = source.lines().flat_map(|line| line.split('\r'));
        for (line, number) in lines.zip(1..) {
            let comment = line.trim_start().strip_prefix("//").map(str::trim_start);
            let Some(text) = comment.and_then(|comment| comment.strip_prefix(KEYWORD)) else {
                continue;
            };
            match Self::parse(text) {
                Some(new) if names.insert(new.name.clone()) => all.push(new),
                _ => {
                    let message =
                        format!("{file}:{number}: this declaration is malformed or repeated");
                    let fix = "write `// cuprobe-param BLOCK: int = 256`, with int, float, bool, string, type or code";
                    return Err(Error::new(Code::BadParam, message)
                        .with_evidence(text::excerpt(line))
                        .with_fix(fix));
                }
            }
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn any_line_ending_ends_a_declaration() {
        let source =
            "// cuprobe-param A: int\r// cuprobe-param B: int\r\n// cuprobe-param C: int\n";
        assert_eq!(Declaration::all_in(source, "p.cu").unwrap().len(), 3);
    }

    #[test]
    fn a_default_ends_where_a_comment_begins_and_no_sooner() {
        for (text, default) in [
            ("U: string = http://x/y", json!("http://x/y")),
            ("U: string = http://x/y?a=b // a \"link\"", json!("http://x/y?a=b")),
            ("U: string = \"a // b\" // \"c\"", json!("a // b")),
            ("U: string // such as a=b", json!(null)),
            ("U: string = // nothing", json!("")),
            ("U: int = 4// why", json!(4)),
        ] {
            assert_eq!(json!(Declaration::parse(text).unwrap().default), default, "{text}");
        }
        assert_eq!(Declaration::parse("U: string = \"a\" b"), None);
    }
}
