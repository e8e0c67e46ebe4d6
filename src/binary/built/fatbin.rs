//! Reads the headers of fatbins.
//!
//! NVIDIA does not publish the format. This is what nvcc 12.0 to 13.5 write, and tests hold it
//! against cuobjdump. A fatbin is 16 bytes, of which the last 8 give the size of the entries that
//! follow. An entry is a header and a payload. All numbers are little-endian.

use super::{
    cubin,
    image::{self, Compression, Image, ImageKind, Payload},
    ptx_file,
    span::{Span, number},
};
use crate::{Arch, Code, Error, Variant, Version, base::error::Result};

pub(super) const MAGIC: &[u8] = b"\x50\xed\x55\xba";
/// The magic number, version 1, and the size of the fatbin's header.
const START: &[u8] = b"\x50\xed\x55\xba\x01\x00\x10\x00";
const FATBIN_HEADER_BYTES: u64 = 16;
/// Options and names may follow this fixed part of an entry's header.
const ENTRY_HEADER_BYTES: u64 = 64;

/// The largest real libraries have some 40,000.
const MAX_HEADERS: usize = 500_000;

const KIND_PTX: u16 = 1;
const KIND_SASS: u16 = 2;
const KIND_LTO: u16 = 8;
const KIND_TILE: u16 = 128;
/// A payload of several images. Their number and their own headers follow the fixed part.
const KIND_CONCATENATED: u16 = 256;

const FLAG_ZLIB: u64 = 1 << 12;
const FLAG_LZ4: u64 = 1 << 13;
const FLAG_ZSTD: u64 = 1 << 15;
const FLAG_SCRAMBLED: u64 = 1 << 16;
const FLAG_SPECIFIC: u64 = 1 << 20;
const FLAG_FAMILY: u64 = 1 << 21;

/// One fatbin.
pub(super) struct Fatbin<'a> {
    pub span: Span<'a>,
    pub images: Vec<Image<'a>>,
}

/// The fixed part of an entry's header.
struct Entry {
    kind: u16,
    /// In a header inside a concatenated entry, this is where its image starts in the payload.
    header_bytes: u64,
    /// With padding.
    payload_bytes: u64,
    compressed_bytes: u64,
    /// Where a further 8 bytes are, which give the place and size of the compiler's options.
    options_offset: u64,
    version: Version,
    arch: u32,
    name_offset: u64,
    name_bytes: u64,
    flags: u64,
    scrambling_key: u64,
    unpacked_bytes: u64,
}

impl Entry {
    fn read(at: Span<'_>) -> Result<Self> {
        let bytes = at.part(0, ENTRY_HEADER_BYTES, "an image's header")?.contents()?;
        let field = |offset, size| number(&bytes, offset, size);
        Ok(Self {
            kind: field(0, 2) as u16,
            header_bytes: field(4, 4),
            payload_bytes: field(8, 8),
            compressed_bytes: field(16, 4),
            options_offset: field(20, 4),
            version: Version::new(field(26, 2) as u32, field(24, 2) as u32),
            arch: field(28, 4) as u32,
            name_offset: field(32, 4),
            name_bytes: field(36, 4),
            flags: field(40, 8),
            scrambling_key: field(48, 8),
            unpacked_bytes: field(56, 8),
        })
    }

    fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    /// From sm_100 on, the header of a cubin repeats its `.nv.compat` in place of options.
    fn holds_specific_cubin(&self, at: Span<'_>) -> Result<bool> {
        if self.kind != KIND_SASS || self.arch < 100 || self.options_offset == 0 {
            return Ok(false);
        }
        let place = at.part(self.options_offset, 8, "an image's header")?.contents()?;
        let records =
            at.part(number(&place, 0, 4), number(&place, 4, 4).min(4096), "an image's header")?;
        Ok(cubin::marks_specific(&records.contents()?))
    }

    /// Tile's compiler gives a cubin for the `a` target, whatever nvcc then calls it.
    fn variant(&self, at: Span<'_>) -> Variant {
        if self.has(FLAG_SPECIFIC) || self.holds_specific_cubin(at).unwrap_or(false) {
            Variant::Specific
        } else if self.has(FLAG_FAMILY) {
            Variant::Family
        } else {
            Variant::Plain
        }
    }

    fn payload<'a>(&self, padded: Span<'a>) -> Result<Payload<'a>> {
        let is_compressed = self.has(FLAG_ZLIB | FLAG_LZ4 | FLAG_ZSTD);
        let (stored, unpacked_bytes) = if is_compressed {
            (padded.part(0, self.compressed_bytes, "a compressed image")?, self.unpacked_bytes)
        } else {
            (padded, padded.len)
        };
        image::check_size(unpacked_bytes)?;
        let compression = if self.has(FLAG_ZLIB | FLAG_SCRAMBLED) || self.scrambling_key != 0 {
            Compression::Opaque
        } else if self.has(FLAG_ZSTD) {
            Compression::Zstd
        } else if self.has(FLAG_LZ4) {
            Compression::Lz4
        } else {
            Compression::None
        };
        Ok(Payload { stored, compression, unpacked_bytes })
    }

    /// The image that this header, which is `at` that place, describes.
    fn image<'a>(&self, at: Span<'a>, payload: Payload<'a>) -> Result<Image<'a>> {
        let kind = match self.kind {
            KIND_PTX => ImageKind::Ptx,
            KIND_SASS => ImageKind::Sass,
            KIND_LTO => ImageKind::Lto,
            KIND_TILE => ImageKind::Tile,
            other => ImageKind::Unknown(other),
        };
        let arch = Arch::from_number(self.arch, self.variant(at));
        if arch.is_none() && !matches!(kind, ImageKind::Unknown(_)) {
            return Err(at.damaged(format!("an image is for {}, which is no target", self.arch)));
        }
        let language_release = match kind {
            ImageKind::Ptx => Some(ptx_file::first_release(self.version)),
            // It goes by its release, with both numbers in one field.
            ImageKind::Tile => {
                Some(Version::new(self.version.major >> 8, self.version.major & 0xff))
            }
            _ => None,
        };
        Ok(Image { kind, arch, language_release, payload, part: None })
    }

    /// The size of a header inside a concatenated entry: it ends with the last thing in it.
    fn inner_header_bytes(&self, at: Span<'_>) -> Result<u64> {
        let mut end = ENTRY_HEADER_BYTES;
        // Texts end in a NUL, which their sizes leave out.
        if self.name_offset != 0 {
            end = end.max(self.name_offset + self.name_bytes + 1);
        }
        if self.options_offset != 0 {
            let options = at.part(self.options_offset, 8, "an image's header")?.contents()?;
            end = end.max(number(&options, 0, 4) + number(&options, 4, 4) + 1);
        }
        Ok(end.next_multiple_of(8))
    }
}

/// Reads the fatbins of one file.
#[derive(Default)]
pub(super) struct Reader {
    headers_read: usize,
}

impl Reader {
    /// Bounds the time and memory that a file of nothing but headers can take.
    fn count_header(&mut self) -> Result<()> {
        self.headers_read += 1;
        if self.headers_read <= MAX_HEADERS {
            return Ok(());
        }
        let message = format!("the limit for one file is {MAX_HEADERS} fatbins and images");
        Err(Error::new(Code::LimitExceeded, message).with_fix("check that the file is whole"))
    }

    /// The images of a concatenated entry, whose whole header is `header`.
    fn concatenated<'a>(
        &mut self,
        header: Span<'a>,
        payload: Payload<'a>,
    ) -> Result<Vec<Image<'a>>> {
        let count = header.part(ENTRY_HEADER_BYTES, 8, "a list of images")?.contents()?;
        let mut rest = header.after(ENTRY_HEADER_BYTES + 8);
        let mut images = Vec::new();
        for _ in 0..number(&count, 0, 4) {
            self.count_header()?;
            let entry = Entry::read(rest)?;
            let part = entry.header_bytes..entry.header_bytes.saturating_add(entry.payload_bytes);
            if part.end > payload.unpacked_bytes {
                return Err(rest.damaged("an image lies outside the data that holds it"));
            }
            images.push(Image { part: Some(part), ..entry.image(rest, payload)? });
            rest = rest.after(entry.inner_header_bytes(rest)?);
        }
        Ok(images)
    }

    /// The fatbin at the start of `at`.
    fn one<'a>(&mut self, at: Span<'a>) -> Result<Fatbin<'a>> {
        self.count_header()?;
        let header = at.part(0, FATBIN_HEADER_BYTES, "a fatbin's header")?.contents()?;
        if !header.starts_with(START) {
            return Err(at.damaged("a fatbin should start here"));
        }
        let len = number(&header, 8, 8).saturating_add(FATBIN_HEADER_BYTES);
        let span = at.part(0, len, "a fatbin")?;

        let mut images = Vec::new();
        let mut rest = span.after(FATBIN_HEADER_BYTES);
        while rest.len > 0 {
            self.count_header()?;
            let entry = Entry::read(rest)?;
            if entry.header_bytes < ENTRY_HEADER_BYTES {
                return Err(rest.damaged("an image's header is too short"));
            }
            let header = rest.part(0, entry.header_bytes, "an image's header")?;
            let padded = rest.part(header.len, entry.payload_bytes, "an image")?;
            let payload = entry.payload(padded)?;
            if entry.kind == KIND_CONCATENATED {
                images.extend(self.concatenated(header, payload)?);
            } else {
                images.push(entry.image(header, payload)?);
            }
            rest = rest.after(header.len + padded.len);
        }
        Ok(Fatbin { span, images })
    }

    /// The fatbins of a file or section that holds nothing else, but for zeros between them.
    pub(super) fn all<'a>(&mut self, mut rest: Span<'a>) -> Result<Vec<Fatbin<'a>>> {
        let mut fatbins = Vec::new();
        while rest.len > 0 {
            let padding = rest.head(4096)?.iter().take_while(|byte| **byte == 0).count();
            if padding > 0 {
                rest = rest.after(padding as u64);
            } else {
                let fatbin = self.one(rest)?;
                rest = rest.after(fatbin.span.len);
                fatbins.push(fatbin);
            }
        }
        Ok(fatbins)
    }

    /// The fatbins among a program's other data. What only starts like one is passed over.
    pub(super) fn search<'a>(&mut self, data: Span<'a>) -> Result<Vec<Fatbin<'a>>> {
        const STEP: u64 = 256 << 10;
        let mut fatbins = Vec::new();
        let mut offset = 0;
        while offset < data.len {
            // The pieces overlap, so that a start across two of them is seen, and seen once.
            let piece = data.after(offset).head(STEP + START.len() as u64 - 1)?;
            let mut end_of_last = offset;
            for found in memchr::memmem::find_iter(&piece, START) {
                let start = offset + found as u64;
                if start < end_of_last {
                    continue;
                }
                match self.one(data.after(start)) {
                    Ok(fatbin) if !fatbin.images.is_empty() => {
                        end_of_last = start + fatbin.span.len;
                        fatbins.push(fatbin);
                    }
                    Err(error) if error.code() != Code::BadBinary => return Err(error),
                    _ => {}
                }
            }
            offset = end_of_last.max(offset + STEP);
        }
        Ok(fatbins)
    }
}
