//! The part of a walk that goes through static archives and zips.

use super::{Walk, blame};
use crate::{
    Code, Error,
    base::{error::Result, text::printable},
    binary::built::{
        format::{Format, HEAD_BYTES, Packing},
        span::{Span, bad_binary, unreadable},
    },
    host::scratch::{Purpose, Scratch},
};
use object::{ReadCache, read::archive::ArchiveFile};
use std::{
    cell::RefCell,
    fmt::Display,
    io::{self, Read, Write},
    path::PathBuf,
};

const MAX_MEMBER_BYTES: u64 = 8 << 30;
const MAX_ARCHIVE_DEPTH: u32 = 3;
/// The members of a static archive can share one name of any length.
const MAX_NAME_BYTES: usize = 1024;
/// A larger member is unpacked to a temporary file.
const IN_MEMORY_BYTES: usize = 2 << 20;

fn limit_exceeded(message: String) -> Error {
    Error::new(Code::LimitExceeded, message).with_fix("unpack it, and name what it holds")
}

fn bad_zip(cause: zip::result::ZipError) -> Error {
    match cause {
        zip::result::ZipError::Io(cause) => unreadable(cause),
        cause => bad_binary(format!("it cannot be unzipped: {cause}")),
    }
}

impl Walk<'_> {
    /// Reads the members of an archive that is itself inside `depth` others.
    pub(super) fn archive(
        &mut self,
        path: &str,
        format: Format,
        whole: Span<'_>,
        depth: u32,
    ) -> Result<()> {
        if depth == MAX_ARCHIVE_DEPTH {
            let message = format!("archives may be nested {MAX_ARCHIVE_DEPTH} deep");
            return Err(blame(path, limit_exceeded(message)));
        }
        match format {
            Format::Zip => self.zip(path, whole, depth),
            Format::Tar(packing) => self.tar(path, packing, &mut whole.after(0), depth),
            _ => {
                let outer = self.library.replace(path.to_owned());
                let result = self.static_archive(path, whole, depth);
                self.library = outer;
                result
            }
        }
    }

    /// A damaged member does not end the walk, unless it is the one that was named.
    pub(super) fn go_on(&mut self, member: &str, result: Result<()>) -> Result<()> {
        let named =
            self.input.member.as_ref().map(|it| format!("{}!{it}", self.input.path.display()));
        if named.as_deref() == Some(member) {
            return result;
        }
        self.notes.go_on(member, result, &[Code::BadBinary])
    }

    fn static_archive(&mut self, path: &str, whole: Span<'_>, depth: u32) -> Result<()> {
        let damaged = |at: Span<'_>, cause: &dyn Display| {
            blame(path, at.damaged(format!("the archive is cut off or damaged: {cause}")))
        };
        let cache = ReadCache::new(whole);
        let archive = ArchiveFile::parse(&cache).map_err(|cause| damaged(whole, &cause))?;
        let mut rest = whole;
        for member in archive.members() {
            let member = member.map_err(|cause| damaged(rest, &cause))?;
            let name = &member.name()[..member.name().len().min(MAX_NAME_BYTES)];
            let inner = format!("{path}!{}", String::from_utf8_lossy(name));
            let (start, len) = member.file_range();
            let span = whole.part(start, len, "a member").map_err(|error| blame(path, error))?;
            let result = self.contents(&inner, span.into_member(), depth + 1).map(drop);
            self.go_on(&inner, result)?;
            rest = whole.after(start + len);
        }
        // Only the index shows a cut between two members.
        let symbols = archive.symbols().ok().flatten().into_iter().flatten();
        if symbols.map_while(Result::ok).any(|symbol| symbol.offset().0 >= whole.len) {
            return Err(damaged(rest, &"its index names members that are not there"));
        }
        Ok(())
    }

    fn zip(&mut self, path: &str, whole: Span<'_>, depth: u32) -> Result<()> {
        let mut zip = zip::ZipArchive::new(io::BufReader::new(whole))
            .map_err(|cause| blame(path, bad_zip(cause)))?;
        for index in 0..zip.len() {
            self.system.cancel.check()?;
            let name = zip.name_for_index(index).and_then(Result::ok).unwrap_or_default();
            let member = format!("{path}!{name}");
            // A conda package has its files in one tar file, and their description in another.
            let is_package = path.ends_with(".conda") && name.starts_with("pkg-");
            if !is_package && (path.ends_with(".conda") || !self.is_wanted(&member, true)) {
                continue;
            }
            let result = match zip.by_index(index) {
                Ok(mut entry) if is_package => {
                    return self.tar(path, Packing::Zstd, &mut entry, depth);
                }
                Ok(mut entry) => self.member(&member, entry.size(), &mut entry, depth + 1, false),
                Err(cause) => Err(blame(&member, bad_zip(cause))),
            };
            self.go_on(&member, result)?;
        }
        Ok(())
    }

    /// Reads `len` bytes that can only be read in order. They may have been counted already.
    pub(super) fn member(
        &mut self,
        path: &str,
        len: u64,
        entry: &mut dyn Read,
        depth: u32,
        is_counted: bool,
    ) -> Result<()> {
        let failed = |cause| blame(path, unreadable(cause));
        // One byte more shows whether the size is true, and has the checksum compared.
        let mut entry = entry.take(len.saturating_add(1));
        let mut head = Vec::new();
        (&mut entry).take(HEAD_BYTES).read_to_end(&mut head).map_err(failed)?;
        let format = self.wanted_format(path, &head)?;
        if format.is_some() && len > MAX_MEMBER_BYTES {
            let message = format!("it unpacks to {len} bytes, and the limit for a member is 8 GiB");
            return Err(blame(path, limit_exceeded(message)));
        }
        if !is_counted {
            let bytes = if format.is_some() { len } else { head.len() as u64 };
            self.input.spend(bytes).map_err(|error| blame(path, error))?;
        }
        if format.is_none() {
            return Ok(());
        }

        let mut copy = if len < IN_MEMORY_BYTES as u64 {
            tempfile::spooled_tempfile(IN_MEMORY_BYTES)
        } else {
            tempfile::spooled_tempfile_in(0, self.scratch_dir()?)
        };
        let mut copied = 0;
        let mut piece = head;
        while !piece.is_empty() {
            self.system.cancel.check()?;
            copy.write_all(&piece).map_err(|cause| self.cannot_unpack(path, &cause))?;
            copied += piece.len() as u64;
            piece.clear();
            (&mut entry).take(1 << 20).read_to_end(&mut piece).map_err(failed)?;
        }
        if copied != len {
            return Err(blame(
                path,
                bad_binary("it is not of the size that its archive gives for it"),
            ));
        }
        self.contents(path, Span::whole(&RefCell::new(copy), len), depth).map(drop)
    }

    fn scratch_dir(&mut self) -> Result<PathBuf> {
        let scratch = match self.scratch.take() {
            Some(scratch) => scratch,
            None => Scratch::new(self.system, Purpose::Unpack)?,
        };
        Ok(self.scratch.insert(scratch).path().to_owned())
    }

    fn cannot_unpack(&self, path: &str, cause: &io::Error) -> Error {
        Error::new(Code::OutOfResources, format!("{} cannot be unpacked: {cause}", printable(path)))
            .with_fix(crate::host::scratch::MAKE_ROOM)
    }
}
