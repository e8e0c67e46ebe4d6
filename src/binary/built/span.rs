//! A part of a file, read in pieces so that a large library never has to be in memory.
//! It is not mapped, since a file that shrinks would then crash the caller.

use crate::{
    Code, Error,
    base::{error::Result, text::printable},
    host::resource::Resource,
};
use std::{
    cell::RefCell,
    fmt::Display,
    io::{self, Read, Seek, SeekFrom},
};

pub(super) trait Seekable: Read + Seek {}

impl<T: Read + Seek> Seekable for T {}

#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    file: &'a RefCell<dyn Seekable>,
    /// Where it starts in `file`.
    start: u64,
    /// Where it starts in the file or member that errors name.
    pub place: u64,
    pub len: u64,
    /// Where [`Read`] goes on.
    position: u64,
}

pub(super) fn bad_binary(message: impl Display) -> Error {
    Error::new(Code::BadBinary, printable(&message.to_string()))
        .with_fix("build or download it again")
}

pub(super) fn damaged_at(place: u64, fault: impl Display) -> Error {
    bad_binary(format!("at byte {place}: {fault}"))
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    match Resource::lacked_by(&cause) {
        Some(resource) => resource.error(),
        None => bad_binary(format!("it cannot be read: {cause}")),
    }
}

/// Room for as many bytes as a file said. Unlike `vec!`, it does not abort if there is none.
pub(super) fn reserve(len: u64) -> Result<Vec<u8>> {
    let len = usize::try_from(len).map_err(|_| Resource::Memory.error())?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| Resource::Memory.error())?;
    Ok(bytes)
}

/// The same, filled with zeros.
pub(super) fn buffer(len: u64) -> Result<Vec<u8>> {
    let mut bytes = reserve(len)?;
    bytes.resize(len as usize, 0);
    Ok(bytes)
}

/// The little-endian number of `size` bytes at `offset`, which the caller knows to be in `bytes`.
pub(super) fn number(bytes: &[u8], offset: usize, size: usize) -> u64 {
    let mut padded = [0; 8];
    padded[..size].copy_from_slice(&bytes[offset..offset + size]);
    u64::from_le_bytes(padded)
}

impl<'a> Span<'a> {
    pub(super) fn whole(file: &'a RefCell<dyn Seekable>, len: u64) -> Self {
        Self { file, start: 0, place: 0, len, position: 0 }
    }

    /// The error for a fault at the start of this span.
    pub(super) fn damaged(self, fault: impl Display) -> Error {
        damaged_at(self.place, fault)
    }

    /// `len` bytes from `offset` on. `what` names them if they are not all there.
    pub(super) fn part(self, offset: u64, len: u64, what: &str) -> Result<Self> {
        let rest = self.after(offset);
        if offset > self.len || len > rest.len {
            let fault = format!("{what} is cut off: {} of its {len} bytes are there", rest.len);
            return Err(rest.damaged(fault));
        }
        Ok(Self { len, ..rest })
    }

    /// All that follows the first `offset` bytes, which may be nothing.
    pub(super) fn after(self, offset: u64) -> Self {
        let offset = offset.min(self.len);
        Self {
            file: self.file,
            start: self.start + offset,
            place: self.place + offset,
            len: self.len - offset,
            position: 0,
        }
    }

    /// The same bytes as a file of their own, in which places count from its start.
    pub(super) fn into_member(self) -> Self {
        Self { place: 0, ..self }
    }

    /// The first `most` bytes, or all if there are fewer.
    pub(super) fn head(self, most: u64) -> Result<Vec<u8>> {
        let mut bytes = buffer(self.len.min(most))?;
        self.after(0).read_exact(&mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }

    pub(super) fn contents(self) -> Result<Vec<u8>> {
        self.head(self.len)
    }
}

impl Read for Span<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let rest = self.after(self.position);
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(rest.start))?;
        let count = (&mut *file).take(rest.len).read(into)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Span<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
