//! What differs about files on Windows. `unix.rs` describes each function.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

pub(super) fn duplicate_descriptor(_: &Path) -> io::Result<Option<File>> {
    Ok(None)
}

pub(super) fn check_size_limit(_: u64) -> io::Result<()> {
    Ok(())
}

/// The standard library shows neither a file's links nor its ACL, so a rename might lose them.
pub(super) fn can_stand_in(_new: &File, _old: &File) -> bool {
    false
}

pub(super) fn preallocate(_: &File, _: u64) -> io::Result<bool> {
    Ok(false)
}

/// Never a `\\?\` path, which `cl.exe` cannot use. A network drive resolves only to such a one.
pub(super) fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    let real = dunce::canonicalize(path)?;
    if real.as_os_str().as_encoded_bytes().starts_with(br"\\?\") {
        return std::path::absolute(path);
    }
    Ok(real)
}

/// The standard library has no stable way to tell.
pub(super) fn is_one_file(_: &std::fs::Metadata, _: &std::fs::Metadata) -> bool {
    false
}
