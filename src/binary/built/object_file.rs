//! Finds the fatbins in an ELF, PE or COFF file.

use super::{
    fatbin::{self, Fatbin},
    links::Links,
    sections::{self, Section, damaged},
    span::{Span, number},
};
use crate::base::error::Result;
use object::{Object, ReadCache};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct ObjectFile<'a> {
    /// What the CUDA runtime hands to the driver.
    pub registered: Vec<Fatbin<'a>>,
    /// Where those of them start that nvlink made.
    pub linked_places: BTreeSet<u64>,
    /// Code that is built with `-rdc`, as it was before any link.
    pub relocatable: Vec<Fatbin<'a>>,
    /// Fatbins among its ordinary data, which its own code loads.
    pub in_data: Vec<Fatbin<'a>>,
    pub links: Links,
}

/// The place in the file of what a program has at `address`.
fn place_of(sections: &[Section<'_>], address: u64) -> Option<u64> {
    sections.iter().filter(|section| section.address != 0).find_map(|section| {
        let offset = address.checked_sub(section.address).filter(|it| *it < section.span.len)?;
        Some(section.span.place + offset)
    })
}

/// Reads the records through which the runtime finds the fatbins: `__fatBinC_Wrapper_t` in the
/// toolkit's `fatbinary_section.h`. Those of the second version point at nvlink's output.
fn linked_places(
    whole: Span<'_>,
    sections: &[Section<'_>],
    records: &Section<'_>,
) -> Result<BTreeSet<u64>> {
    const LINKED_RECORD: &[u8] = b"\xb1\x43\x62\x46\x02\0\0\0";
    let (bytes, address) = (records.span.contents()?, records.address);
    // Each pointer's value, by its own address.
    let mut pointers = BTreeMap::new();
    for start in memchr::memmem::find_iter(&bytes, LINKED_RECORD) {
        if start + 16 <= bytes.len() {
            pointers.insert(address.wrapping_add(start as u64 + 8), number(&bytes, start + 8, 8));
        }
    }
    // Some linkers leave the value to the loader.
    let cache = ReadCache::new(whole);
    let file = object::File::parse(&cache).map_err(damaged)?;
    for (at, relocation) in file.dynamic_relocations().into_iter().flatten() {
        if let Some(value @ 0) = pointers.get_mut(&at) {
            *value = relocation.addend() as u64;
        }
    }
    Ok(pointers.into_values().filter_map(|value| place_of(sections, value)).collect())
}

pub(super) fn read(whole: Span<'_>) -> Result<ObjectFile<'_>> {
    let (sections, is_elf) = sections::read(whole)?;
    let links = if is_elf { Links::of_elf(&sections)? } else { Links::of_other(whole)? };
    let mut found = ObjectFile { links, ..ObjectFile::default() };
    let (mut reader, mut records) = (fatbin::Reader::default(), None);
    for section @ Section { name, span, is_data, .. } in &sections {
        // A PE file keeps the first eight bytes of a name.
        match name.as_str() {
            ".nv_fatbin" | ".nv_fatb" => found.registered.extend(reader.all(*span)?),
            "__nv_relfatbin" | "__nv_rel" => found.relocatable.extend(reader.all(*span)?),
            ".nvFatBinSegment" | ".nvFatBi" => records = Some(section),
            _ if *is_data => found.in_data.extend(reader.search(*span)?),
            _ => {}
        }
    }
    // A program still runs with its table of sections stripped.
    if sections.is_empty() {
        found.in_data = reader.search(whole)?;
    }
    if let Some(records) = records.filter(|_| !found.relocatable.is_empty()) {
        found.linked_places = linked_places(whole, &sections, records)?;
    }
    Ok(found)
}
