//! Finds the fatbins in an ELF, PE or COFF file, and the CUDA libraries that it links.

use super::{
    fatbin::{self, Fatbin},
    span::{Span, bad_binary, number},
};
use crate::{Error, base::error::Result};
use object::{Object, ObjectSection, ReadCache, SectionKind};
use std::collections::{BTreeMap, BTreeSet};

/// How the names of CUDA's libraries start, in lower case and without `lib`.
const CUDA_LIBRARIES: &str = "cuda. cuda- cudart cublas cudnn cudss cufft cufile cupti curand \
    cusolver cusparse cutensor nccl npp nvblas nvcomp nvcuda nvcuvid nvfatbin nvidia- nvjitlink \
    nvjpeg nvml nvrtc nvshmem nvtoolsext nvvm";

/// Far more than any program links.
const MAX_LIBRARIES: usize = 4096;

type File<'a, 'b> = object::File<'a, &'a ReadCache<Span<'b>>>;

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
    pub cuda_libraries: Vec<String>,
}

fn damaged(cause: object::Error) -> Error {
    bad_binary(format!("its headers are cut off or damaged: {cause}"))
}

fn is_cuda_library(file_name: &str) -> bool {
    let lower = file_name.to_ascii_lowercase();
    let name = lower.strip_prefix("lib").unwrap_or(&lower);
    CUDA_LIBRARIES.split_whitespace().any(|start| name.starts_with(start))
}

fn cuda_libraries(file: &File<'_, '_>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for library in file.import_libraries().map_err(damaged)?.take(MAX_LIBRARIES) {
        let name = String::from_utf8_lossy(library.map_err(damaged)?.name());
        if is_cuda_library(&name) {
            names.push(name.into_owned());
        }
    }
    Ok(names)
}

/// The place in the file of what a program has at `address`.
fn place_of(file: &File<'_, '_>, address: u64) -> Option<u64> {
    for section in file.sections() {
        if let Some((start, size)) = section.file_range()
            && let Some(offset) = address.checked_sub(section.address())
            && offset < size
            && section.address() != 0
        {
            return start.checked_add(offset);
        }
    }
    None
}

/// Reads the records through which the runtime finds the fatbins: `__fatBinC_Wrapper_t` in the
/// toolkit's `fatbinary_section.h`. Those of the second version point at nvlink's output.
fn linked_places(file: &File<'_, '_>, records: Span<'_>, address: u64) -> Result<BTreeSet<u64>> {
    const LINKED_RECORD: &[u8] = b"\xb1\x43\x62\x46\x02\0\0\0";
    let bytes = records.contents()?;
    // Each pointer's value, by its own address.
    let mut pointers = BTreeMap::new();
    for start in memchr::memmem::find_iter(&bytes, LINKED_RECORD) {
        if start + 16 <= bytes.len() {
            pointers.insert(address.wrapping_add(start as u64 + 8), number(&bytes, start + 8, 8));
        }
    }
    // Some linkers leave the value to the loader.
    for (at, relocation) in file.dynamic_relocations().into_iter().flatten() {
        if let Some(value @ 0) = pointers.get_mut(&at) {
            *value = relocation.addend() as u64;
        }
    }
    Ok(pointers.into_values().filter_map(|value| place_of(file, value)).collect())
}

pub(super) fn read(whole: Span<'_>) -> Result<ObjectFile<'_>> {
    let cache = ReadCache::new(whole);
    let file = File::parse(&cache).map_err(damaged)?;
    let mut found = ObjectFile { cuda_libraries: cuda_libraries(&file)?, ..ObjectFile::default() };
    let mut reader = fatbin::Reader::default();
    let mut records = None;
    let mut bytes_in_sections = 0;
    for section in file.sections() {
        let Some((start, size)) = section.file_range() else { continue };
        // C++ gives some sections names that are too long to read, and none of those matters here.
        let name = String::from_utf8_lossy(section.name_bytes().unwrap_or_default());
        let span = whole.part(start, size, &format!("the section {name}"))?;
        // Otherwise a small file could have the same bytes read any number of times.
        bytes_in_sections += size;
        if bytes_in_sections > whole.len {
            return Err(span.damaged(format!("the section {name} overlaps others")));
        }
        // A PE file keeps the first eight bytes of a name.
        match (name.as_ref(), section.kind()) {
            (".nv_fatbin" | ".nv_fatb", _) => found.registered.extend(reader.all(span)?),
            ("__nv_relfatbin" | "__nv_rel", _) => found.relocatable.extend(reader.all(span)?),
            (".nvFatBinSegment" | ".nvFatBi", _) => records = Some((span, section.address())),
            (_, SectionKind::Data | SectionKind::ReadOnlyData) => {
                found.in_data.extend(reader.search(span)?);
            }
            _ => {}
        }
    }
    // A program still runs with its table of sections stripped.
    if file.sections().next().is_none() {
        found.in_data = reader.search(whole)?;
    }
    if let Some((records, address)) = records
        && !found.relocatable.is_empty()
    {
        found.linked_places = linked_places(&file, records, address)?;
    }
    Ok(found)
}
