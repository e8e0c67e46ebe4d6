//! Reads a snapshot however it was saved, and refuses one that cannot be true.

use super::{FORMAT, Snapshot};
use crate::{Arch, Code, Device, Error, base::error::Result};

use serde_json::Value;
use std::path::Path;

const SIZE_LIMIT: u64 = 16 << 20;
const DEPTH_LIMIT: usize = 64;
/// Far above any GPU, and low enough that no product of two limits overflows.
const MOST_SMS: u32 = 100_000;

fn bad(message: impl Into<String>) -> Error {
    Error::new(Code::BadSnapshot, message).with_fix("take it again with `cuprobe snapshot -o FILE`")
}

fn too_much(message: String) -> Error {
    Error::new(Code::LimitExceeded, message)
        .with_fix("check that this is the file that cuprobe wrote")
}

pub(super) fn read(path: &Path) -> Result<Snapshot> {
    let snapshot = match crate::host::files::read_up_to(path, SIZE_LIMIT + 1) {
        Err(cause) => {
            Err(bad(cause.to_string()).with_fix("name a file that `cuprobe snapshot` wrote"))
        }
        Ok(bytes) if bytes.len() as u64 > SIZE_LIMIT => {
            Err(too_much("a snapshot may be 16 MiB at most".into()))
        }
        Ok(bytes) => decode(bytes).and_then(|text| parse(text.trim_start_matches('\u{feff}'))),
    };
    snapshot.map_err(|error| {
        let placed = Error::new(error.code(), format!("{}: {}", path.display(), error.message()));
        placed.with_fix(error.fix().unwrap_or_default())
    })
}

fn decode(bytes: Vec<u8>) -> Result<String> {
    match crate::base::text::utf16_units(&bytes) {
        Some(units) => String::from_utf16(&units).map_err(|_| bad("the text is not valid UTF-16")),
        None => String::from_utf8(bytes).map_err(|error| {
            bad(format!("the text is not UTF-8 at byte {}", error.utf8_error().valid_up_to()))
        }),
    }
}

fn check_depth(text: &str) -> Result<()> {
    let (mut depth, mut line, mut in_string, mut escaped) = (0usize, 1, false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'\n' => line += 1,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEPTH_LIMIT {
            return Err(too_much(format!(
                "it nests deeper than {DEPTH_LIMIT} levels at line {line}"
            )));
        }
    }
    Ok(())
}

fn parse(text: &str) -> Result<Snapshot> {
    struct Header {
        snapshot_format: Option<f64>,
    }
    crate::base::json::from_object!(Header, or_none { snapshot_format });
    check_depth(text)?;
    if !text.trim_start().starts_with('{') {
        return Err(bad("it does not start with a JSON object"));
    }
    let malformed = |cause: serde_json::Error| bad(cause.to_string());
    // A newer format may have changed any other field, so this one is read first.
    match serde_json::from_str::<Header>(text).map_err(malformed)?.snapshot_format {
        Some(newer) if newer > FORMAT.into() => {
            let message =
                format!("its snapshot_format is {newer}, and this cuprobe reads up to {FORMAT}");
            return Err(bad(message).with_fix("update cuprobe"));
        }
        Some(1.0..) => {}
        _ => return Err(bad("it has no snapshot_format, so it is no snapshot")),
    }
    // Only the direct reading knows lines, so its complaint is the one to pass on.
    let mut snapshot: Snapshot = serde_json::from_str(text)
        .or_else(|cause| with_whole_numbers(text).ok_or(cause))
        .map_err(malformed)?;
    if snapshot.devices.is_empty() {
        return Err(bad("devices is empty"));
    }
    let mut ordinals = std::collections::HashSet::new();
    for (index, device) in snapshot.devices.iter().enumerate() {
        let repeated = device.ordinal.is_some_and(|ordinal| !ordinals.insert(ordinal));
        if let Some(fault) =
            impossibility(device).or(repeated.then(|| "ordinal is used twice".into()))
        {
            return Err(bad(format!("devices[{index}].{fault}")));
        }
    }
    for device in &mut snapshot.devices {
        device.arch = device.arch.or(device.compute_capability.map(Arch::from));
        device.compute_capability = device.arch.map(Arch::capability);
    }
    snapshot.devices.sort_by_key(|device| device.ordinal);
    Ok(snapshot)
}

/// Reads a file that has been through a tool which writes 132 as 132.0.
fn with_whole_numbers(text: &str) -> Option<Snapshot> {
    fn restore(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(restore),
            Value::Object(fields) => fields.values_mut().for_each(restore),
            _ => {
                // Beyond 2^53 a float may no longer be the number that was meant.
                let whole = value.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < 2f64.powi(53));
                *value = whole.map_or_else(|| value.take(), |n| (n as i64).into());
            }
        }
    }
    let mut value = serde_json::from_str(text).ok()?;
    restore(&mut value);
    serde_json::from_value(value).ok()
}

fn impossibility(device: &Device) -> Option<String> {
    let may_be_zero = ["ordinal", "numa_node", "free_memory_bytes"];
    let is_not_positive =
        |name: &&&str| device.field(name).as_f64().is_some_and(|value| value <= 0.0);
    if let Some(name) =
        Device::FACTS.iter().filter(|name| !may_be_zero.contains(name)).find(is_not_positive)
    {
        return Some(format!("{name} is {}, which no GPU has", device.field(name)));
    }
    let attribute = device.attributes.get("MULTIPROCESSOR_COUNT");
    let faults = [
        (
            device.name.is_none()
                && device.sm_count.is_none()
                && device.ordinal.is_none()
                && device.pci_bus_id.is_none(),
            "name is absent, and so are ordinal, pci_bus_id and sm_count",
        ),
        (
            device.fp32_cores.zip(device.sm_count).is_some_and(|(cores, count)| cores < count),
            "fp32_cores is less than sm_count",
        ),
        (
            device.measurements.iter().flatten().any(|one| {
                one.value.is_some_and(|value| value <= 0.0)
                    || one.spread.is_some_and(|spread| spread < 0.0)
            }),
            "measurements has a value or a spread that nothing measures",
        ),
        (
            device.cluster_capacities.iter().flatten().any(|row| {
                let room =
                    u64::from(row.blocks_per_sm) * u64::from(device.sm_count.unwrap_or(MOST_SMS));
                row.clusters.iter().zip(1..).any(|(count, size)| u64::from(*count) * size > room)
            }),
            "cluster_capacities has more blocks than the SMs can hold",
        ),
        (device.sm_count > Some(MOST_SMS), "sm_count is more than any GPU has"),
        (
            device.sm_count.zip(attribute).is_some_and(|(count, other)| i64::from(count) != *other),
            "sm_count disagrees with attributes.MULTIPROCESSOR_COUNT",
        ),
        (
            device.arch.zip(device.compute_capability).is_some_and(|(a, c)| a.capability() != c),
            "arch disagrees with compute_capability",
        ),
    ];
    faults.into_iter().find(|(found, _)| *found).map(|(_, fault)| fault.into())
}
