//! Digests of a source's text, by which a log or a tuned file recognises it.
//!
//! Users store them, so each release must give the same ones. Unlike the cache's keys they hold no
//! path, time or system header, and are the same on every machine.

use super::{Unit, headers, points::Points};
use crate::{Probe, base::error::Result};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

/// How the headers start that `emit` writes. A new tuned point must not count as a new source.
const GENERATED: &str = "/* Written by cuprobe.";

fn add_texts(hash: &mut Xxh3, source: &str, dirs: &[PathBuf]) {
    headers::each_text_up_to(usize::MAX, source, dirs, &mut |text| {
        if !text.starts_with(GENERATED) {
            // A checkout on Windows may have other line ends.
            hash.update(text.trim_start_matches('\u{feff}').replace('\r', "").as_bytes());
            hash.update(&[0]);
        }
    });
}

impl Unit {
    /// Of its text, and of the headers that it now reaches from its own directory.
    pub(crate) fn own_digest(&self) -> String {
        let mut hash = Xxh3::new();
        add_texts(&mut hash, &self.text, self.dir.as_slice());
        format!("{:032x}", hash.digest128())
    }
}

fn load(path: &Path) -> Result<Unit> {
    Unit::load_with(&Probe::file(path), &mut |_| Points::new(&[], &[], 1))
}

/// The same for a file as it is now.
pub(crate) fn of_file(path: &Path) -> Result<String> {
    Ok(load(path)?.own_digest())
}

/// The files that go into that digest.
pub(crate) fn files_of(path: &Path) -> Vec<PathBuf> {
    let Ok(unit) = load(path) else { return Vec::new() };
    let headers =
        headers::each_text_up_to(usize::MAX, &unit.text, unit.dir.as_slice(), &mut |_| {});
    [path.to_owned()].into_iter().chain(headers).collect()
}

/// Of the units' texts, the headers that they now reach, and the files that their flags name.
#[cfg(feature = "full")]
pub(crate) fn with_flags(units: &[&Unit]) -> String {
    let mut hash = Xxh3::new();
    for unit in units {
        add_texts(&mut hash, &unit.text, &unit.include_dirs);
    }
    for bytes in
        super::flags::files(&units[0].flags).iter().filter_map(|path| std::fs::read(path).ok())
    {
        match str::from_utf8(&bytes) {
            Ok(text) => add_texts(&mut hash, text, &units[0].include_dirs),
            Err(_) => hash.update(&bytes),
        }
    }
    format!("{:032x}", hash.digest128())
}
