//! Bounds the memory that a snapshot can take, before any of it is built.
//!
//! The size of the file is not enough: three bytes, `{},`, make a whole device or measurement.

use super::{read::bad_snapshot, scan};
use crate::{
    Code, Error,
    base::{error::Result, json::from_object},
};
use serde_core::de::IgnoredAny;

pub(super) const MOST_BYTES: u64 = 16 << 20;
const MOST_LEVELS: usize = 64;
const MOST_GPUS: usize = 4096;
// Real devices fill `MOST_BYTES` before they reach any of these, even without white space.
const MOST_OBJECTS: usize = 200_000;
const MOST_FIELDS: usize = 1_000_000;
const MOST_VALUES: usize = 2_000_000;

fn exceeded(message: impl Into<String>) -> Error {
    Error::new(Code::LimitExceeded, message)
        .with_fix("check that this is the file that cuprobe wrote")
}

fn check_count(what: &str, count: usize, most: usize) -> Result<()> {
    if count > most {
        return Err(exceeded(format!("it has {count} {what}, and a snapshot may have {most}")));
    }
    Ok(())
}

pub(super) fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() as u64 > MOST_BYTES {
        return Err(exceeded("a snapshot may be 16 MiB at most"));
    }
    Ok(())
}

pub(super) fn check_gpu_counts(json: &str) -> Result<()> {
    /// A list of `IgnoredAny` has a length, and takes no memory.
    struct GpuLists {
        devices: Vec<IgnoredAny>,
        hidden: Vec<IgnoredAny>,
    }
    from_object!(GpuLists, or_default { devices, hidden });

    let lists: GpuLists = serde_json::from_str(json).map_err(bad_snapshot)?;
    check_count("devices", lists.devices.len(), MOST_GPUS)?;
    check_count("hidden GPUs", lists.hidden.len(), MOST_GPUS)
}

/// How much a JSON text holds, at all levels together.
#[derive(Default)]
pub(super) struct Census {
    objects: usize,
    fields: usize,
    values: usize,
}

impl Census {
    /// Fails if the text nests too deeply.
    pub(super) fn take(json: &str) -> Result<Self> {
        let mut census = Self::default();
        let mut depth = 0usize;
        for (offset, byte) in scan::outside_strings(json) {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                b':' => census.fields += 1,
                b',' => {}
                _ => continue,
            }
            census.objects += usize::from(byte == b'{');
            census.values += usize::from(matches!(byte, b'{' | b'[' | b','));
            if depth > MOST_LEVELS {
                let line = scan::line_at(json, offset);
                let message = format!("it nests deeper than {MOST_LEVELS} levels at line {line}");
                return Err(exceeded(message));
            }
        }
        Ok(census)
    }

    pub(super) fn check(&self) -> Result<()> {
        check_count("JSON objects", self.objects, MOST_OBJECTS)?;
        check_count("JSON fields", self.fields, MOST_FIELDS)?;
        check_count("JSON values", self.values, MOST_VALUES)
    }
}
