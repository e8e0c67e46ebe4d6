//! What writing a file needs to know of Windows. `unix.rs` describes each function.

use std::{fs::File, io, path::Path};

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
