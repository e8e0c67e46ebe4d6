//! One piece of GPU code for one target, and how to unpack it.

use super::{
    cubin::{self, Cubin},
    cubin_kernels::{self, CubinKernels},
    ptx_file,
    span::{self, Span},
};
use crate::{Arch, Code, Error, Target, Version, base::error::Result};
use std::{borrow::Cow, fmt, ops::Range};

const MAX_IMAGE_BYTES: u64 = 1 << 30;

/// What an image holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ImageKind {
    /// Machine code: a cubin.
    Sass,
    /// PTX, which the driver compiles when it loads it.
    Ptx,
    /// Code for link-time optimization, which a linker has yet to compile.
    Lto,
    /// Tile IR, which the driver compiles when it loads it.
    Tile,
    /// A kind that cuprobe does not know, by its number in the fatbin. It is written `unknown-16`.
    Unknown(u16),
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sass => f.write_str("sass"),
            Self::Ptx => f.write_str("ptx"),
            Self::Tile => f.write_str("tile"),
            Self::Lto => f.write_str("lto"),
            Self::Unknown(number) => write!(f, "unknown-{number}"),
        }
    }
}

impl serde::Serialize for ImageKind {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Lz4,
    Zstd,
    /// Scrambled, or packed in a way that no current toolkit writes. It cannot be looked into.
    Opaque,
}

/// Bytes as a file stores them: one image or, after `nvcc --concat`, several.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    pub(super) stored: Span<'a>,
    pub compression: Compression,
    pub unpacked_bytes: u64,
}

#[derive(Clone)]
pub(crate) struct Image<'a> {
    pub kind: ImageKind,
    /// Only an image of an unknown kind can lack one.
    pub arch: Option<Arch>,
    /// For PTX and Tile IR, the CUDA release that brought that version of the language.
    pub language_release: Option<Version>,
    pub payload: Payload<'a>,
    /// Its place in the unpacked payload, if it shares that with others.
    pub(super) part: Option<Range<u64>>,
}

/// What only the inside of an image shows.
#[derive(Default)]
pub(crate) struct Contents {
    /// The CUDA release that built it.
    pub release: Option<Version>,
    /// What a cubin says that it is for.
    pub arch: Option<Arch>,
    /// Whether it defines any function or variable.
    pub has_code: bool,
    /// The symbols of its first kernels.
    pub kernels: Vec<String>,
}

impl Contents {
    /// Keeps a few symbols, cut short: a small file can name a long one any number of times.
    pub(super) fn add_kernel(&mut self, symbol: &[u8]) {
        if self.kernels.len() < 100 {
            self.kernels.push(String::from_utf8_lossy(&symbol[..symbol.len().min(1024)]).into());
        }
    }
}

pub(super) fn check_size(unpacked_bytes: u64) -> Result<()> {
    if unpacked_bytes <= MAX_IMAGE_BYTES {
        return Ok(());
    }
    let message = format!("a GPU image has {unpacked_bytes} bytes, and the limit for one is 1 GiB");
    Err(Error::new(Code::LimitExceeded, message).with_fix("check that the file is whole"))
}

// Both give `None` for damaged data. They check `size` first, so that a false one costs no memory.

fn unpack_lz4(stored: &[u8], size: u64) -> Result<Option<Vec<u8>>> {
    // A byte adds at most this much to the length of a match.
    if size > 255 * stored.len() as u64 {
        return Ok(None);
    }
    let mut unpacked = span::buffer(size)?;
    let written = lz4_flex::block::decompress_into(stored, &mut unpacked).ok();
    Ok((written == Some(unpacked.len())).then_some(unpacked))
}

fn unpack_zstd(stored: &[u8], size: u64) -> Result<Option<Vec<u8>>> {
    const USUAL_WINDOW_BYTES: u64 = 8 << 20;
    let mut decoder = ruzstd::decoding::FrameDecoder::new();
    decoder.set_max_window_size(size.max(USUAL_WINDOW_BYTES));
    // A frame that does not give its size says 0.
    if decoder.init(stored).is_err() || ![0, size].contains(&decoder.content_size()) {
        return Ok(None);
    }
    let mut unpacked = span::buffer(size)?;
    // The decoder would panic if there were no room for its window, which grows by doubling.
    span::reserve(3 * size)?;
    let written = decoder.decode_all(stored, &mut unpacked).ok();
    Ok((written == Some(unpacked.len())).then_some(unpacked))
}

/// An image that has been read but not unpacked. Unlike an [`Image`], it can go to another thread.
pub(crate) struct StoredImage {
    bytes: Vec<u8>,
    compression: Compression,
    unpacked_bytes: u64,
    part: Option<Range<u64>>,
    arch: Option<Arch>,
    /// Where it starts in its file.
    place: u64,
}

impl StoredImage {
    fn damaged(&self, fault: impl fmt::Display) -> Error {
        span::damaged_at(self.place, fault)
    }

    pub(crate) fn unpack(&self) -> Result<Cow<'_, [u8]>> {
        let unpacked = match self.compression {
            Compression::None if self.part.is_none() => return Ok(Cow::Borrowed(&self.bytes)),
            Compression::None => Some(self.bytes.clone()),
            Compression::Lz4 => unpack_lz4(&self.bytes, self.unpacked_bytes)?,
            Compression::Zstd => unpack_zstd(&self.bytes, self.unpacked_bytes)?,
            Compression::Opaque => None,
        };
        let mut whole =
            unpacked.ok_or_else(|| self.damaged("a compressed image does not unpack"))?;
        if let Some(part) = &self.part {
            whole.truncate(part.end as usize);
            whole.drain(..part.start as usize);
        }
        Ok(Cow::Owned(whole))
    }

    fn cubin<'a>(&self, unpacked: &'a [u8]) -> Result<Cubin<'a>> {
        let cubin = Cubin::parse(unpacked).map_err(|fault| self.damaged(fault))?;
        if let (Some(label), Some(own)) = (self.arch, cubin.arch())
            && label.capability().canonical() != own.capability().canonical()
        {
            return Err(self.damaged(format!("a cubin for {own} is marked {label}")));
        }
        Ok(cubin)
    }

    /// The kernels of an image of machine code.
    pub(crate) fn kernels(&self) -> Result<CubinKernels> {
        cubin_kernels::read(&self.cubin(&self.unpack()?)?).map_err(|fault| self.damaged(fault))
    }
}

impl Image<'_> {
    /// What it is for, if it is of a kind that the driver loads.
    pub(crate) fn target(&self) -> Option<Target> {
        match self.kind {
            ImageKind::Sass => Some(Target { arch: self.arch?, ptx: false }),
            ImageKind::Ptx | ImageKind::Tile => Some(Target { arch: self.arch?, ptx: true }),
            ImageKind::Lto | ImageKind::Unknown(_) => None,
        }
    }

    /// Whether it was compressed together with others, by `nvcc --concat`.
    pub(crate) fn is_concatenated(&self) -> bool {
        self.part.is_some()
    }

    pub(crate) fn unpacked_bytes(&self) -> u64 {
        self.part.as_ref().map_or(self.payload.unpacked_bytes, |part| part.end - part.start)
    }

    /// The room that it takes in the file. Concatenated images share theirs by size.
    pub(crate) fn stored_bytes(&self) -> u64 {
        let stored = self.payload.stored.len;
        if !self.is_concatenated() {
            return stored;
        }
        stored.saturating_mul(self.unpacked_bytes()) / self.payload.unpacked_bytes.max(1)
    }

    /// Whether [`contents`](Self::contents) can look into it.
    pub(crate) fn is_readable(&self) -> bool {
        matches!(self.kind, ImageKind::Sass | ImageKind::Ptx)
            && self.payload.compression != Compression::Opaque
    }

    pub(crate) fn read(&self) -> Result<StoredImage> {
        let Payload { stored, compression, unpacked_bytes } = self.payload;
        Ok(StoredImage {
            bytes: stored.contents()?,
            compression,
            unpacked_bytes,
            part: self.part.clone(),
            arch: self.arch,
            place: stored.place,
        })
    }

    pub(crate) fn contents(&self) -> Result<Contents> {
        let stored = self.read()?;
        let unpacked = stored.unpack()?;
        match self.kind {
            ImageKind::Ptx => ptx_file::contents(&unpacked).map_err(|fault| stored.damaged(fault)),
            _ => Ok(cubin::contents(&stored.cubin(&unpacked)?)),
        }
    }
}
