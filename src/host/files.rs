//! Small helpers for files.

use crate::{Code, Error, base::error::Result};
use std::{
    fs::{self, File, Metadata},
    io::{Read, Write},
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
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

/// Like [`list`], but with the highest version number in the name first.
pub(crate) fn newest_first(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut paths = list(dir, prefix);
    paths.sort_by_cached_key(|path| {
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
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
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

pub(crate) fn age(meta: &Metadata) -> Duration {
    meta.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// Whether the path is one of the kernel's views, and not a file that somebody keeps.
pub(crate) fn is_virtual(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|dir| path.starts_with(dir))
        && !path.starts_with("/dev/shm")
}

/// Where a chain of links ends, even if nothing is there yet.
fn link_target(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| {
        Some(link.parent()?.join(link.read_link().ok().filter(|_| !is_virtual(link))?))
    };
    std::iter::successors(Some(crate::host::env::absolute(path)), next)
        .take(40)
        .last()
        .unwrap_or_default()
}

/// Replaces a file in one step, so that a failure or a kill leaves the old one as it was.
pub(crate) fn write_whole(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let target = link_target(path);
        let old = target.metadata().ok();
        // Behind /dev/stdout may be a log that the shell has opened, and that must be kept.
        if is_virtual(&target) || old.as_ref().is_some_and(|old| !old.is_file()) {
            return File::options().append(true).open(path)?.write_all(text.as_bytes());
        }
        let create = |path: &Path| File::create_new(path);
        let dir = target.parent().unwrap_or(&target);
        dir.metadata()?;
        let mut file = tempfile::Builder::new().prefix(".cuprobe-").make_in(dir, create)?;
        file.write_all(text.as_bytes())?;
        old.map(|old| file.as_file().set_permissions(old.permissions())).transpose()?;
        file.as_file().sync_all()?;
        Ok(file.persist(target).map(drop)?)
    };
    write().map_err(|cause| {
        Error::new(Code::WriteFailed, format!("cannot write {}: {cause}", path.display()))
            .with_fix("name a file in a directory that exists, is writable and has room")
    })
}

/// Leaves a file that already says the same, so that what depends on it is not rebuilt.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    let is_current = path.is_file()
        && !is_virtual(path)
        && head(path, text.len() as u64 + 1).as_deref() == Some(text);
    if is_current { Ok(()) } else { write_whole(path, text) }
}
