//! Turns values into text for people, shells and spreadsheets.

use serde_json::Value;
use std::{fmt::Display, io::Write};

/// Aligns rows of cells. Control characters in a cell, as in a device's name, are made harmless.
pub(super) fn table<R: IntoIterator<Item = String>>(rows: impl IntoIterator<Item = R>) -> String {
    let mut writer = tabwriter::TabWriter::new(Vec::new());
    for row in rows {
        let cells: Vec<_> =
            row.into_iter().map(|cell| cell.replace(char::is_control, " ")).collect();
        let _ = writeln!(writer, "{}", cells.join("\t").trim_end());
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

/// A value, or a dash if it is unknown.
pub(super) fn shown(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub(super) fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A size in the largest binary unit that it fills.
pub(super) fn size(bytes: impl Into<u64>) -> String {
    let bytes = bytes.into();
    let units = [("GiB", 1u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    let (unit, step) = units.into_iter().find(|(_, step)| bytes >= *step).unwrap_or(("bytes", 1));
    format!("{} {unit}", (bytes as f64 / step as f64 * 10.0).round() / 10.0)
}

/// A value as a shell script wants it: text without quotes, and a list with commas.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => joined(items.iter().map(plain), ","),
        other => other.to_string(),
    }
}

/// Rows as CSV. Text that a spreadsheet would take for a formula gets an apostrophe before it.
pub(super) fn csv(rows: Vec<Vec<Value>>) -> String {
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        let _ = writer.write_record(row.iter().map(cell));
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
