//! The text of a tuned file. Each field has a line of its own, so that a save gives a small diff.

use crate::{base::text::join, plan::tuned::file::FORMAT};
use serde_json::Value;

/// What a reader looks for comes first.
const FIRST: [&str; 7] = ["kernel", "gpu", "sm_count", "arch", "size", "params", "best"];

fn lines(items: impl Iterator<Item = String>, [open, close]: [char; 2], depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let items = join(items.map(|item| format!("{indent}  {item}")), ",\n");
    format!("{open}\n{items}\n{indent}{close}")
}

/// Only the file, its entries and their launches take several lines, as do lists of objects.
fn value_text(value: &Value, is_spread: bool, depth: usize) -> String {
    match value {
        Value::Object(fields) if is_spread => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| {
                FIRST.iter().position(|it| it == name).unwrap_or(usize::MAX)
            });
            let field = |(name, value): (&String, &Value)| {
                format!(
                    "{}: {}",
                    Value::from(&**name),
                    value_text(value, name == "launch", depth + 1)
                )
            };
            lines(fields.into_iter().map(field), ['{', '}'], depth)
        }
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            lines(items.iter().map(|it| value_text(it, is_spread, depth + 1)), ['[', ']'], depth)
        }
        other => other.to_string(),
    }
}

pub(super) fn text(entries: Vec<Value>) -> String {
    let entries = value_text(&entries.into(), true, 1);
    format!("{{\n  \"tuned_format\": {FORMAT},\n  \"entries\": {entries}\n}}\n")
}
