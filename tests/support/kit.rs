//! Real toolkits, installed under `target/` on first use.

use super::{entries, link, succeed};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// The release that the tests run on.
pub static RELEASE: LazyLock<String> =
    LazyLock::new(|| std::env::var("CUPROBE_TEST_TOOLKIT").unwrap_or("13.0".into()));
pub static ROOT: LazyLock<PathBuf> = LazyLock::new(|| root(&RELEASE));

pub fn install(name: &str) -> PathBuf {
    if !crate::HAS_TOOLKIT {
        panic!("a test that needs {name} belongs in tests/toolchain");
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/test-toolkit");
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("toolkits");
    succeed(Command::new(script).arg(name).arg(dir)).trim().into()
}

pub fn root(name: &str) -> PathBuf {
    let prefix = install(name);
    Some(prefix.join("nvidia/cu13")).filter(|wheel| wheel.exists()).unwrap_or(prefix)
}

pub fn nvcc() -> PathBuf {
    ROOT.join("bin/nvcc")
}

pub fn cmake_bin() -> PathBuf {
    install("cmake").join("cmake/data/bin")
}

pub fn include_dir(root: &Path) -> PathBuf {
    entries(root.join("targets")).first().map_or(root, PathBuf::as_path).join("include")
}

/// A toolkit of its own at `root` that a test may change: a copy of nvcc, and links to the rest.
pub fn clone_of(original: &Path, root: &Path) -> PathBuf {
    for entry in entries(original).into_iter().filter(|entry| !entry.ends_with("bin")) {
        link(&entry, root.join(entry.file_name().unwrap()));
    }
    for entry in entries(original.join("bin")).into_iter().filter(|e| !e.ends_with("nvcc")) {
        link(&entry, root.join("bin").join(entry.file_name().unwrap()));
    }
    // A child writes the copy, so that no other test's fork can hold it open for writing.
    succeed(Command::new("cp").arg(original.join("bin/nvcc")).arg(root.join("bin")));
    root.join("bin/nvcc")
}

/// Turns a link in a cloned toolkit into a copy, as an upgrade of that one file would.
pub fn replace(path: &Path) {
    let original = path.canonicalize().unwrap();
    let copy = path.with_extension("new");
    succeed(Command::new("cp").arg(original).arg(&copy));
    fs::rename(copy, path).unwrap();
}
