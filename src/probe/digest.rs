//! Digests of a source's text, by which a log or a tuned file recognises it.
//!
//! Users store them, so each release must give the same ones. Unlike the cache's keys they hold no
//! path, time or system header, and are the same on every machine.

use super::{Unit, headers, points::Points, tokens};
use crate::{Probe, base::error::Result};
use crate::{
    host::{env::Env, files},
    toolkit::variables,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::Xxh3;

/// How the headers start that `emit` writes.
const GENERATED: &str = "/* Written by cuprobe.";

fn add_text(hash: &mut Xxh3, text: &str) {
    // A checkout on Windows may have other line ends.
    hash.update(text.trim_start_matches('\u{feff}').replace('\r', "").as_bytes());
    hash.update(&[0]);
}

/// Like [`add_text`], without the comments and the spacing.
fn add_code(hash: &mut Xxh3, text: &str) {
    add_text(hash, &tokens::split(&tokens::joined_lines(text)).join("\u{1}"));
}

fn finish(hash: &Xxh3) -> String {
    format!("{:032x}", hash.digest128())
}

/// Of some words, such as flags.
pub(crate) fn of_words(words: &[String]) -> String {
    let mut hash = Xxh3::new();
    words.iter().for_each(|word| add_text(&mut hash, word));
    finish(&hash)
}

/// Of one file's code, if it can be read.
pub(crate) fn of_code_in(path: &Path) -> Option<String> {
    let mut hash = Xxh3::new();
    add_code(&mut hash, &files::head(path, u64::MAX)?);
    Some(finish(&hash))
}

/// Whether `emit` or a build script wrote this header.
pub(crate) fn is_generated(path: &Path) -> bool {
    files::head(path, GENERATED.len() as u64).is_some_and(|start| start == GENERATED)
}

impl Unit {
    /// Visits its text and the headers that it now reaches from its own directory and `dirs`.
    fn each_own_text(&self, dirs: &[PathBuf], visit: &mut dyn FnMut(&str)) -> Vec<PathBuf> {
        let dirs = [self.dir.as_slice(), dirs].concat();
        headers::each_text_up_to(usize::MAX, &self.text, &dirs, visit).into_iter().collect()
    }

    fn digest_by(&self, dirs: &[PathBuf], add: fn(&mut Xxh3, &str)) -> String {
        let mut hash = Xxh3::new();
        self.each_own_text(dirs, &mut |text| {
            // A new tuned point must not count as a new source.
            if !text.starts_with(GENERATED) {
                add(&mut hash, text);
            }
        });
        finish(&hash)
    }

    /// Of those texts, for a tuned file.
    pub(crate) fn own_digest(&self, dirs: &[PathBuf]) -> String {
        self.digest_by(dirs, add_text)
    }

    /// The same, where comments and spacing do not count.
    pub(crate) fn code_digest(&self, dirs: &[PathBuf]) -> String {
        self.digest_by(dirs, add_code)
    }

    /// The headers that go into those digests.
    pub(crate) fn own_headers(&self, dirs: &[PathBuf]) -> Vec<PathBuf> {
        self.each_own_text(dirs, &mut |_| {})
    }

    /// The directories of `-I` that belong to the author's project, and so are there in any checkout.
    pub(crate) fn project_include_dirs(&self) -> Vec<PathBuf> {
        let here = std::env::current_dir().unwrap_or_default();
        let mut dirs = super::flags::include_dirs(&self.flags);
        dirs.retain(|dir| dir.is_relative() || dir.starts_with(&here));
        dirs.iter().map(|dir| self.working_dir.clone().unwrap_or_default().join(dir)).collect()
    }
}

pub(crate) fn load(path: &Path) -> Result<Unit> {
    Unit::load_with(&Probe::file(path), &mut |_| Points::new(&[], &[], 1))
}

/// The same digest for a file as it is now.
pub(crate) fn of_file(path: &Path, dirs: &[PathBuf]) -> Result<String> {
    Ok(load(path)?.own_digest(dirs))
}

/// The files that go into that digest.
pub(crate) fn files_of(path: &Path, dirs: &[PathBuf]) -> Vec<PathBuf> {
    let Ok(unit) = load(path) else { return Vec::new() };
    [vec![path.to_owned()], unit.own_headers(dirs)].concat()
}

/// Of the units' texts, the headers that they now reach, and the files that their flags name.
/// Flags and directories that variables add count too. Also gives those headers.
pub(crate) fn with_flags(units: &[&Unit], env: &Env) -> (String, BTreeSet<PathBuf>) {
    let mut flags = units[0].flags.clone();
    for added in variables::added_flags(env) {
        flags.extend(shlex::split(&added).into_iter().flatten().map(Into::into));
    }
    let more_dirs =
        [super::flags::include_dirs(&flags), env.paths("CPATH"), env.paths("CPLUS_INCLUDE_PATH")]
            .concat();
    let mut hash = Xxh3::new();
    let mut read = BTreeSet::new();
    let mut add_texts = |hash: &mut Xxh3, source: &str, own_dirs: &[PathBuf]| {
        let dirs = [own_dirs, &more_dirs].concat();
        read.extend(headers::each_text_up_to(usize::MAX, source, &dirs, &mut |text| {
            add_text(hash, text)
        }));
    };
    for unit in units {
        add_texts(&mut hash, &unit.text, &unit.include_dirs);
    }
    for name in super::flags::pre_includes(&flags) {
        let dirs = [&[PathBuf::from(".")], &units[0].include_dirs[..]].concat();
        add_texts(&mut hash, &format!("#include \"{name}\""), &dirs);
    }
    for bytes in super::flags::files(&flags).iter().filter_map(|path| std::fs::read(path).ok()) {
        match str::from_utf8(&bytes) {
            Ok(text) => add_texts(&mut hash, text, &units[0].include_dirs),
            Err(_) => hash.update(&bytes),
        }
    }
    (finish(&hash), read)
}
