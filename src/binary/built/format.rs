//! Tells what kind of file something is, from its first bytes.

use super::{cubin, fatbin, ptx_file, span::bad_binary};
use crate::{Error, base::error::Result};
use object::FileKind;

/// How much of a file is looked at. PTX may begin with a long comment.
pub(super) const HEAD_BYTES: u64 = 16 << 10;

const LFS_POINTER: &[u8] = b"version https://git-lfs";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Ptx,
    Cubin,
    Fatbin,
    /// A program, library or object for a CPU.
    Object,
    StaticArchive,
    Zip,
    Tar(Packing),
}

/// How a tar file is compressed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    None,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Format {
    pub(super) fn is_archive(self) -> bool {
        matches!(self, Self::StaticArchive | Self::Zip | Self::Tar(_))
    }
}

/// Much else is compressed too, so only the name tells that it is a tar file.
fn tar_packing(name: &str, head: &[u8]) -> Option<Packing> {
    const STARTS: [(&[u8], Packing); 4] = [
        (b"\x1f\x8b", Packing::Gzip),
        (b"BZh", Packing::Bzip2),
        (b"\xfd7zXZ\0", Packing::Xz),
        (b"\x28\xb5\x2f\xfd", Packing::Zstd),
    ];
    if head.get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ") {
        return Some(Packing::None);
    }
    let own = STARTS.iter().find(|(start, _)| head.starts_with(start));
    own.filter(|_| is_named_as_tar(name)).map(|(_, packing)| *packing)
}

fn is_named_as_tar(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or("", |(stem, _)| stem);
    has_extension(name, &["tar", "tgz", "tbz", "tbz2", "txz", "tzst"])
        || (has_extension(name, &["gz", "bz2", "xz", "zst"]) && has_extension(stem, &["tar"]))
}

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let Some((_, own)) = name.rsplit_once('.') else { return false };
    extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension))
}

fn is_named_as_library(name: &str) -> bool {
    let without_version = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    without_version.ends_with(".so") || has_extension(name, &["a", "dll", "pyd"])
}

pub(super) fn is_named_as_built(name: &str) -> bool {
    is_named_as_library(name) || has_extension(name, &["o", "obj", "lib", "exe", "dylib"])
}

/// Whether a file with a library's name is sound, though it is of no format in [`Format`].
fn is_other_library(head: &[u8]) -> bool {
    const OTHER_FORMATS: [&[u8]; 5] = [
        b"\xcf\xfa\xed\xfe", // Mach-O
        b"\xca\xfe\xba\xbe", // Mach-O for several CPUs
        b"\0\x05\x16\x07",   // What macOS keeps beside a file
        b"\0\0\xff\xff",     // An entry of a Windows import library
        b"\0asm",            // WebAssembly
    ];
    // A linker script, or a link as a zip stores it.
    let is_text = head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    OTHER_FORMATS.iter().any(|magic| head.starts_with(magic))
        || (is_text && !head.is_empty() && !head.starts_with(LFS_POINTER))
}

fn is_windows_object(name: &str, head: &[u8]) -> bool {
    match FileKind::parse(head) {
        Ok(FileKind::Pe32 | FileKind::Pe64 | FileKind::CoffBig) => true,
        // Its two bytes of magic start many a data file too. An import library names members `.dll`.
        Ok(FileKind::Coff) => has_extension(name, &["obj", "o", "dll"]),
        _ => false,
    }
}

/// The error for a file that is of no format in [`Format`].
pub(super) fn foreign() -> Error {
    bad_binary("it is not PTX, a cubin, a fatbin, an ELF or PE file, a static archive, a zip or a tar file")
        .with_fix("name a built file or a directory; unpack any other kind of archive first")
}

/// `None` for a file that has nothing to do with GPU code.
///
/// # Errors
///
/// `bad-binary` if it was plainly meant to be a built file, and is not.
pub(super) fn identify(name: &str, head: &[u8]) -> Result<Option<Format>> {
    if head.starts_with(b"\x7fELF") {
        return Ok(Some(if cubin::is_cubin(head) { Format::Cubin } else { Format::Object }));
    }
    if head.starts_with(fatbin::MAGIC) {
        return Ok(Some(Format::Fatbin));
    }
    if head.starts_with(b"!<arch>\n") {
        return Ok(Some(Format::StaticArchive));
    }
    if head.starts_with(b"!<thin>\n") {
        return Err(bad_binary("it is a thin archive, which holds only the names of its objects")
            .with_fix("name the objects, or their directory"));
    }
    if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
        return Ok(Some(Format::Zip));
    }
    if let Some(packing) = tar_packing(name, head) {
        return Ok(Some(Format::Tar(packing)));
    }
    if is_windows_object(name, head) {
        return Ok(Some(Format::Object));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    if encoding_rs::Encoding::for_bom(head).is_some() && ptx_file::is_ptx(text.as_bytes()) {
        return Err(bad_binary("the PTX starts with a byte order mark, which CUDA does not take")
            .with_fix("save it as ASCII, or as UTF-8 without a BOM"));
    }
    if ptx_file::is_ptx(head) || has_extension(name, &["ptx"]) {
        return Ok(Some(Format::Ptx));
    }
    if has_extension(name, &["cubin", "fatbin", "whl", "conda"])
        || is_named_as_tar(name)
        || (is_named_as_library(name) && !is_other_library(head))
    {
        return Err(match head {
            [] => bad_binary("it is empty"),
            _ if head.starts_with(LFS_POINTER) => {
                bad_binary("it is a Git LFS pointer").with_fix("run `git lfs pull`")
            }
            _ => bad_binary("at byte 0: it does not start as a file of that name should"),
        });
    }
    Ok(None)
}
