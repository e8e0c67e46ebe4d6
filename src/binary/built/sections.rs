//! The sections of an ELF, PE or COFF file.

use super::span::{Span, bad_binary};
use crate::{Error, base::error::Result};
use object::{
    Endianness, FileKind, Object, ObjectSection, ReadCache, SectionKind, elf,
    read::elf::{FileHeader, SectionHeader},
};

/// One that has bytes in the file.
pub(super) struct Section<'a> {
    pub name: String,
    pub span: Span<'a>,
    pub address: u64,
    /// Whether it holds a program's ordinary data.
    pub is_data: bool,
}

/// A name, a place and size in the file, an address, and whether it is data.
type Header<'a> = (&'a [u8], Option<(u64, u64)>, u64, bool);

pub(super) fn damaged(cause: object::Error) -> Error {
    bad_binary(format!("its headers are cut off or damaged: {cause}"))
}

/// The general parser would read all symbols too, which can take 100 MB.
fn elf_headers<'a>(cache: &'a ReadCache<Span<'_>>) -> object::Result<Vec<Header<'a>>> {
    let header = elf::FileHeader64::<Endianness>::parse(cache)?;
    let (endian, mut headers) = (header.endian()?, Vec::new());
    header.program_headers(endian, cache)?;
    let table = header.sections(endian, cache)?;
    for own in table.iter().skip(1) {
        let flags = own.sh_flags(endian);
        let is_data = own.sh_type(endian) == elf::SHT_PROGBITS
            && flags.contains(elf::SHF_ALLOC)
            && !flags.contains(elf::SHF_EXECINSTR);
        // C++ gives some sections names that are too long to read, and none of those matters here.
        let name = table.section_name(endian, own).unwrap_or_default();
        headers.push((name, own.file_range(endian), own.sh_addr(endian), is_data));
    }
    Ok(headers)
}

fn other_headers<'a>(cache: &'a ReadCache<Span<'_>>) -> object::Result<Vec<Header<'a>>> {
    let header = |own: object::Section<'a, '_, _>| {
        let is_data = matches!(own.kind(), SectionKind::Data | SectionKind::ReadOnlyData);
        (own.name_bytes().unwrap_or_default(), own.file_range(), own.address(), is_data)
    };
    Ok(object::File::parse(cache)?.sections().map(header).collect())
}

/// Also says whether the file is ELF of 64 bits.
pub(super) fn read(whole: Span<'_>) -> Result<(Vec<Section<'_>>, bool)> {
    let cache = ReadCache::new(whole);
    let is_elf = FileKind::parse(&cache).map_err(damaged)? == FileKind::Elf64;
    let headers = if is_elf { elf_headers(&cache) } else { other_headers(&cache) };
    let (mut sections, mut bytes_in_sections) = (Vec::new(), 0);
    for (name, range, address, is_data) in headers.map_err(damaged)? {
        let (Some((start, size)), name) = (range, String::from_utf8_lossy(name)) else { continue };
        let span = whole.part(start, size, &format!("the section {name}"))?;
        // Otherwise a small file could have the same bytes read any number of times.
        bytes_in_sections += size;
        if bytes_in_sections > whole.len {
            return Err(span.damaged(format!("the section {name} overlaps others")));
        }
        sections.push(Section { name: name.chars().take(32).collect(), span, address, is_data });
    }
    Ok((sections, is_elf))
}
