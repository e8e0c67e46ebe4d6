//! Tells Cargo which files and directories a build depends on.

use super::cargo;
use crate::{
    Code, Warning,
    base::text::quote,
    host::files::{self, real},
    probe::digest,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

/// The usual endings of what a C++ compiler reads.
const SOURCE_EXTENSIONS: [&str; 15] = [
    "c", "cc", "cpp", "cu", "cuh", "cxx", "def", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp",
    "tpp",
];

/// The files in and below `dir`, sorted, except hidden ones and Cargo's output.
pub(super) fn files_below(dir: &Path, out_dir: &Path) -> Vec<PathBuf> {
    let (mut found, mut left) = (Vec::new(), vec![dir.to_owned()]);
    // Links may lead in a circle.
    let mut seen = BTreeSet::from([real(dir)]);
    let out_dir = real(out_dir);
    while let Some(dir) = left.pop() {
        for path in files::list(&dir, "") {
            if files::name(&path).starts_with('.') {
                continue;
            }
            if !path.is_dir() {
                found.push(path);
            } else if !is_output(&path, &out_dir) && seen.insert(real(&path)) {
                left.push(path);
            }
        }
    }
    found.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

fn is_output(dir: &Path, out_dir: &Path) -> bool {
    out_dir.starts_with(real(dir)) || dir.join("CACHEDIR.TAG").exists()
}

/// What the script itself writes is newer than its start, and would have it run again.
pub(super) fn files(paths: impl IntoIterator<Item = PathBuf>, out_dir: &Path) {
    for path in paths {
        if !path.starts_with(out_dir) && path.is_file() {
            cargo::directive("rerun-if-changed", path);
        }
    }
}

/// Cargo watches all that is below a directory, so one that holds its output would always change.
pub(super) fn directory(dir: &Path, out_dir: &Path) {
    if dir.starts_with(out_dir) {
        return;
    }
    if !real(out_dir).starts_with(real(dir)) {
        return cargo::directive("rerun-if-changed", dir);
    }
    for path in files::list(dir, "") {
        if path.is_dir()
            && !files::name(&path).starts_with('.')
            && !is_output(&path, &real(out_dir))
        {
            cargo::directive("rerun-if-changed", path);
        }
    }
    let message =
        format!("{} holds Cargo's output, so a new file right there goes unseen", quote(dir));
    cargo::warn(&[Warning::new(
        Code::BadParam,
        message,
        "keep the sources in a directory of their own",
    )]);
}

/// Watches the package's sources and headers, for a compile whose files are not known.
pub(super) fn package(out_dir: &Path) {
    let mut paths = BTreeSet::new();
    for path in files_below(".".as_ref(), out_dir) {
        let extension = path.extension().unwrap_or_default();
        if extension == "cu" {
            // It may include files with any ending.
            paths.extend(digest::files_of(&path, &[]));
        }
        if SOURCE_EXTENSIONS.iter().any(|known| extension == *known) {
            paths.insert(path);
        }
    }
    files(paths, out_dir);
}
