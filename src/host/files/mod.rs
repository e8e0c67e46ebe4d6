//! Small helpers for files.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod write;

pub(crate) use write::*;

use super::env::absolute;
use std::{
    fs::{self, File, Metadata},
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

/// The entries of `dir` whose names start with `prefix`, sorted. A missing directory has none.
pub(crate) fn list(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

/// Like [`list`], but with the highest version number in the name first.
pub(crate) fn newest_first(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut paths = list(dir, prefix);
    paths.sort_by_key(|path| {
        let name = name(path);
        let numbers = name.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u64>>())
    });
    paths
}

pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The path with its links resolved, or as it is if it does not exist.
pub(crate) fn real(path: &Path) -> PathBuf {
    os::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Whether two paths lead to one file, which need not exist yet.
pub(crate) fn is_same(first: &Path, second: &Path) -> bool {
    let resolved = |path: &Path| {
        let path = real(&absolute(path));
        real(path.parent().unwrap_or(&path)).join(name(&path))
    };
    let (first, second) = (resolved(first), resolved(second));
    // A hard link has another path.
    let is_linked = || match (first.metadata(), second.metadata()) {
        (Ok(first), Ok(second)) => os::is_one_file(&first, &second),
        _ => false,
    };
    !is_virtual(&first) && (first == second || is_linked())
}

/// Keeps other processes from changing a file in turn with this one, until the result is dropped.
/// The file itself may be replaced, so its directory is locked. Not every system can do that.
pub(crate) fn lock_beside(path: &Path) -> Option<File> {
    let dir = File::open(real(&absolute(path)).parent()?).ok()?;
    dir.lock().ok().map(|()| dir)
}

pub(crate) fn read_up_to(path: &Path, most: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The first `most` bytes of a file, as text.
pub(crate) fn head(path: &Path, most: u64) -> Option<String> {
    Some(String::from_utf8_lossy(&read_up_to(path, most).ok()?).into_owned())
}

pub(crate) fn is_script(path: &Path) -> bool {
    head(path, 2).is_some_and(|start| start == "#!")
}

/// What keeps a file that is there from being a header, library or program.
pub(crate) fn flaw(path: &Path) -> Option<&'static str> {
    path.symlink_metadata().ok()?;
    match read_up_to(path, 1) {
        Ok(start) if start.is_empty() => Some("an empty file"),
        Ok(_) => None,
        Err(_) if !path.exists() => Some("a link to nothing"),
        Err(_) if path.is_dir() => Some("a directory"),
        Err(_) => Some("unreadable"),
    }
}

pub(crate) fn age(meta: &Metadata) -> Duration {
    meta.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// Whether it is among the headers, libraries and programs that the distribution installs.
pub(crate) fn is_of_system(path: &Path) -> bool {
    const DIRS: [&str; 7] =
        ["/usr/include", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/bin", "/lib", "/lib64"];
    DIRS.iter().any(|dir| path.starts_with(dir))
}

/// Whether the path is one of the kernel's views, and not a file that somebody keeps.
pub(crate) fn is_virtual(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|dir| path.starts_with(dir))
        && !path.starts_with("/dev/shm")
}
