//! What differs about files on Linux and macOS.

use super::{name, real};
use crate::model::version::digits;
use rustix::{
    io::Errno,
    process::{Resource, getrlimit},
};
use std::{
    fs::File,
    io,
    os::{
        fd::{BorrowedFd, RawFd},
        unix::fs::MetadataExt,
    },
    path::Path,
};

/// Linux's limit for the value of an extended attribute, and for the list of their names.
const LARGEST_ATTRIBUTE: usize = 64 << 10;

/// The number of the descriptor that a path such as `/dev/stdout` or `/dev/fd/3` names.
fn descriptor_number(path: &Path) -> Option<RawFd> {
    let dir = real(path.parent()?);
    if dir == Path::new("/dev") {
        let stream = ["stdin", "stdout", "stderr"].iter().position(|stream| *stream == name(path));
        return stream?.try_into().ok();
    }
    let number = digits(&name(path))?.try_into().ok()?;
    let own_dirs = ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"];
    own_dirs.iter().any(|own| real(Path::new(own)) == dir).then_some(number)
}

/// A duplicate of the descriptor of this process that `path` names, if it names one.
pub(super) fn duplicate_descriptor(path: &Path) -> io::Result<Option<File>> {
    let Some(number) = descriptor_number(path) else { return Ok(None) };
    // SAFETY: The number is not -1, and it is borrowed for one `fcntl`, which fails if it is not
    // open. The caller named this descriptor, and it is neither closed nor replaced here.
    #[allow(unsafe_code, reason = "there is no safe way from a number to a descriptor")]
    let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
    Ok(Some(descriptor.try_clone_to_owned()?.into()))
}

/// Fails if `ulimit -f` forbids a file this long. Writing it would kill the process midway.
pub(super) fn check_size_limit(length: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if length > limit => {
            Err(io::Error::other(format!("it needs {length} bytes, and ulimit -f allows {limit}")))
        }
        _ => Ok(()),
    }
}

/// Whether renaming `new` onto `old` would change nothing but the contents.
pub(super) fn can_stand_in(new: &File, old: &File) -> bool {
    let identity = |file: &File| -> io::Result<_> {
        let meta = file.metadata()?;
        let attributes = extended_attributes(file)?;
        Ok((meta.dev(), meta.nlink(), meta.uid(), meta.gid(), meta.mode(), attributes))
    };
    matches!((identity(new), identity(old)), (Ok(new), Ok(old)) if new == old)
}

/// ACLs and security labels are among these.
fn extended_attributes(file: &File) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut names = vec![0; LARGEST_ATTRIBUTE];
    let length = match rustix::fs::flistxattr(file, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        listed => listed?,
    };
    let mut attributes = Vec::new();
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; LARGEST_ATTRIBUTE];
        let length = rustix::fs::fgetxattr(file, name, &mut value[..])?;
        attributes.push((name.to_vec(), value[..length].to_vec()));
    }
    Ok(attributes)
}

/// Allocates the first `length` bytes without changing the file. Gives `false` if the file system
/// has no way to do so.
#[cfg(target_os = "linux")]
pub(super) fn preallocate(file: &File, length: u64) -> io::Result<bool> {
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, length) {
        Ok(()) => Ok(true),
        Err(full @ (Errno::NOSPC | Errno::DQUOT | Errno::FBIG)) => Err(full.into()),
        Err(_) => Ok(false),
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn preallocate(_: &File, _: u64) -> io::Result<bool> {
    Ok(false)
}

pub(super) fn canonicalize(path: &Path) -> io::Result<std::path::PathBuf> {
    path.canonicalize()
}

pub(super) fn is_one_file(first: &std::fs::Metadata, second: &std::fs::Metadata) -> bool {
    (first.dev(), first.ino()) == (second.dev(), second.ino())
}
