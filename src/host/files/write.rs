//! Writes an output file with the effect of a shell's `>`, but never leaves half of one.

use super::{is_same, is_virtual, os, read_up_to, real};
use crate::{Code, Error, base::error::Result, host::env::absolute};
use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

const TEMP_PREFIX: &str = ".cuprobe-";
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// What a path leads to, once its links are followed.
enum Destination {
    /// A descriptor of this process, such as `/dev/stdout`. Opening the path anew would give a
    /// second offset into a log, and the writers would overwrite each other.
    Descriptor(File),
    /// A device, a pipe or one of the kernel's views.
    Stream,
    /// A regular file, at this path.
    Existing(PathBuf),
    /// Nothing yet, at this path.
    Absent(PathBuf),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        let mut target = absolute(path);
        for _ in 0..MOST_LINKS {
            if let Some(descriptor) = os::duplicate_descriptor(&target)? {
                return Ok(Self::Descriptor(descriptor));
            }
            if is_virtual(&real(parent(&target))) {
                return Ok(Self::Stream);
            }
            let Ok(next) = target.read_link() else { break };
            target = parent(&target).join(next);
        }
        match path.metadata() {
            Ok(meta) if meta.is_file() => Ok(Self::Existing(target)),
            Ok(_) => Ok(Self::Stream),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Self::Absent(target)),
            Err(cause) => Err(cause),
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Writes a file, or fails and leaves it as it was. It keeps its owner, links and permissions.
pub(crate) fn write_whole(path: &Path, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    write(path, contents.as_ref()).map_err(|cause| {
        Error::new(Code::WriteFailed, format!("cannot write {}: {cause}", path.display()))
            .with_fix("name a file that you may write, in a directory that exists and has room")
    })
}

pub(crate) fn check_is_no_input(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Some(input) = inputs.iter().find(|input| is_same(input, output)) else { return Ok(()) };
    let message = format!("the output would replace {}, which is an input", input.display());
    Err(Error::new(Code::BadParam, message).with_fix("name another output file"))
}

/// Leaves a file that already says the same, so that what depends on it is not rebuilt.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if let Ok(Destination::Existing(file)) = Destination::of(path)
        && let Ok(old) = read_up_to(&file, text.len() as u64 + 1)
        && old == text.as_bytes()
    {
        return Ok(());
    }
    write_whole(path, text)
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match Destination::of(path)? {
        Destination::Descriptor(mut descriptor) => {
            // What this process has printed comes first.
            let _ = io::stdout().flush();
            descriptor.write_all(bytes)
        }
        Destination::Stream => File::options().append(true).open(path)?.write_all(bytes),
        Destination::Absent(target) => {
            os::check_size_limit(bytes.len() as u64)?;
            create(&target, bytes)
        }
        Destination::Existing(target) => {
            os::check_size_limit(bytes.len() as u64)?;
            // Opened as by `>`, so that the system refuses whatever it would refuse a shell.
            let old = File::options().write(true).create(true).truncate(false).open(path)?;
            if replace_by_rename(&old, &target, bytes)? { Ok(()) } else { overwrite(&old, bytes) }
        }
    }
}

fn create(target: &Path, bytes: &[u8]) -> io::Result<()> {
    // tempfile's own files are private, and its errors name them.
    let open = |path: &Path| File::create_new(path);
    let new = tempfile::Builder::new().prefix(TEMP_PREFIX).make_in(parent(target), open)?;
    new.as_file().write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}

/// Swaps in a new file in one step, which even a kill cannot cut short. Gives `false`, with nothing
/// changed, if that is not allowed or would change more than the contents.
fn replace_by_rename(old: &File, target: &Path, bytes: &[u8]) -> io::Result<bool> {
    let Ok(new) = tempfile::Builder::new().prefix(TEMP_PREFIX).tempfile_in(parent(target)) else {
        return Ok(false);
    };
    let has_permissions = new.as_file().set_permissions(old.metadata()?.permissions()).is_ok();
    if !has_permissions || !os::can_stand_in(new.as_file(), old) {
        return Ok(false);
    }
    new.as_file().write_all(bytes)?;
    new.as_file().sync_all()?;
    // This fails if the old file is a mount point.
    Ok(new.persist(target).is_ok())
}

/// Writes in place, once the room is secured.
fn overwrite(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let before = file.metadata()?;
    let length = bytes.len() as u64;
    if let Err(cause) = secure_room(file, before.len(), length) {
        let _ = file.set_len(before.len());
        // With a new time, Make would take the old contents for current.
        let _ = before.modified().and_then(|time| file.set_modified(time));
        return Err(cause);
    }
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(length)?;
    file.sync_all()
}

fn secure_room(mut file: &File, old_length: u64, length: u64) -> io::Result<()> {
    if os::preallocate(file, length)? {
        return Ok(());
    }
    file.seek(SeekFrom::End(0))?;
    io::copy(&mut io::repeat(b' ').take(length.saturating_sub(old_length)), &mut file)?;
    // NFS reports a full disk only now.
    file.sync_all()
}

/// Writes a file that does not exist yet.
pub(crate) fn create_new(path: &Path, text: &str) -> Result<()> {
    let written = File::create_new(path).and_then(|mut file| {
        file.write_all(text.as_bytes()).inspect_err(|_| drop(std::fs::remove_file(path)))
    });
    written.map_err(|cause| {
        let exists = cause.kind() == io::ErrorKind::AlreadyExists;
        let code = if exists { Code::BadParam } else { Code::WriteFailed };
        Error::new(code, format!("cannot create {}: {cause}", path.display()))
            .with_fix("name a new file in a directory that exists")
    })
}
