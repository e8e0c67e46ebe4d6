//! Reads a snapshot, however it was saved.

use super::{FORMAT, Snapshot, limits, scan, validate};
use crate::{
    Arch, Code, Error,
    base::{error::Result, json::from_object},
    host::files,
};
use std::{borrow::Cow, path::Path};

pub(super) fn bad_snapshot(message: impl ToString) -> Error {
    Error::new(Code::BadSnapshot, message.to_string())
        .with_fix("take it again with `cuprobe snapshot -o FILE`")
}

/// Errors start with the file's path.
pub(super) fn read(path: &Path) -> Result<Snapshot> {
    load(path).map_err(|error| {
        Error::new(error.code(), format!("{}: {}", path.display(), error.message()))
            .with_fix(error.fix().unwrap_or_default())
    })
}

fn load(path: &Path) -> Result<Snapshot> {
    let bytes = files::read_up_to(path, limits::MOST_BYTES + 1).map_err(|cause| {
        bad_snapshot(cause).with_fix("name a file that `cuprobe snapshot` wrote")
    })?;
    limits::check_size(&bytes)?;
    let text = decode(&bytes)?;
    let census = limits::Census::take(&text)?;
    // A newer format may have changed any other field, so it is looked for first.
    check_format(&text)?;
    limits::check_gpu_counts(&text)?;
    census.check()?;

    let mut snapshot: Snapshot = serde_json::from_str(&text)
        .or_else(|_| serde_json::from_str(&scan::with_whole_numbers(&text)))
        .map_err(bad_snapshot)?;
    validate::devices(&snapshot.devices).map_err(bad_snapshot)?;
    for device in &mut snapshot.devices {
        device.arch = device.arch.or(device.compute_capability.map(Arch::from));
        device.compute_capability = device.arch.map(Arch::capability);
    }
    snapshot.devices.sort_by_key(|device| device.ordinal);
    Ok(snapshot)
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let refuse = |fault: &str, offset: usize| {
        bad_snapshot(format!("{fault}, at line {}", scan::line_at(&text, offset)))
            .with_fix("save it as UTF-8, or take it again with `cuprobe snapshot -o FILE`")
    };
    if let Some(offset) = text.find('\0') {
        let fault = "it has NUL bytes, as in UTF-16 without a byte-order mark or in UTF-32";
        return Err(refuse(fault, offset));
    }
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(refuse(&format!("the text is not valid {}", encoding.name()), offset));
    }
    Ok(text)
}

fn check_format(text: &str) -> Result<()> {
    struct FormatField {
        snapshot_format: Option<f64>,
    }
    from_object!(FormatField, or_none { snapshot_format });

    if !text.trim_start().starts_with('{') {
        return Err(bad_snapshot("it does not start with a JSON object"));
    }
    match serde_json::from_str::<FormatField>(text).map_err(bad_snapshot)?.snapshot_format {
        Some(newer) if newer > FORMAT.into() => {
            let message =
                format!("its snapshot_format is {newer}, and this cuprobe reads up to {FORMAT}");
            Err(bad_snapshot(message).with_fix("update cuprobe"))
        }
        Some(1.0..) => Ok(()),
        _ => Err(bad_snapshot("it has no snapshot_format, so it is no snapshot")),
    }
}
