//! The files that a compile read. They are known only afterwards, so they cannot be in its key.

use super::depfile;
use crate::host::{cache::Key, scratch::Scratch};
use std::{fs, path::Path};

pub(crate) struct Includes {
    pub files: Vec<String>,
    identity: String,
}

crate::base::json::from_object!(Includes, or_none { files, identity });

impl Includes {
    pub(crate) fn of(files: Vec<String>) -> Self {
        Self { identity: Key::new("includes").files(&files).to_string(), files }
    }

    /// What `probe.d` lists. Without that list, a result cannot be known to be current, or cached.
    pub(crate) fn listed(scratch: &Scratch) -> Option<Vec<String>> {
        let rule = fs::read(scratch.path().join("probe.d")).ok()?;
        let mut files = depfile::parse(&String::from_utf8_lossy(&rule));
        files.retain(|file| !Path::new(file).starts_with(scratch.path()));
        Some(files)
    }

    /// A cache entry that holds `product` for as long as these files stay as they are.
    pub(crate) fn entry(&self, product: &[u8]) -> Vec<u8> {
        let line = serde_json::json!({ "files": self.files, "identity": self.identity });
        [line.to_string().as_bytes(), b"\n", product].concat()
    }

    /// The parts of an entry, if it still holds.
    pub(crate) fn open(mut entry: Vec<u8>) -> Option<(Self, Vec<u8>)> {
        let product = entry.split_off(entry.iter().position(|byte| *byte == b'\n')? + 1);
        let Self { files, identity } = serde_json::from_slice(&entry).ok()?;
        let now = Self::of(files);
        (now.identity == identity).then_some((now, product))
    }
}
