//! What a program or library tells the loader: its name, what it needs, and where that is.

use super::{
    sections::{Section, damaged},
    span::{Span, number},
};
use crate::base::error::Result;
use object::{Object, ReadCache};

/// Far more than any program links.
const MAX_LIBRARIES: usize = 4096;
const MAX_NAME_BYTES: u64 = 4096;
/// The first calls of the driver and of NVML.
const DRIVER_FUNCTIONS: [&[u8]; 2] = [b"cuInit\0", b"nvmlInit_v2\0"];

const DT_NEEDED: u64 = 1;
const DT_SONAME: u64 = 14;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;

#[derive(Clone, Default)]
pub(crate) struct Links {
    /// The name by which others need it.
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Directories, in which `$ORIGIN` stands for its own.
    pub search_path: Vec<String>,
    /// Whether that is an `RPATH`, which also serves the libraries that it loads.
    pub is_inherited: bool,
    /// Whether it offers the functions of the driver, and no others.
    pub acts_as_driver: bool,
}

fn string_at(strings: Span<'_>, offset: u64) -> Result<String> {
    let bytes = strings.after(offset).head(MAX_NAME_BYTES)?;
    Ok(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into())
}

/// A library that only passes calls on to the driver, as JAX's does, has functions of its own too.
fn is_of_driver(function: &[u8]) -> bool {
    [&b"cu"[..], b"nvml", b"_init", b"_fini"].iter().any(|start| function.starts_with(start))
}

/// Whether `symbols` define the driver's functions, and no others.
fn defines_driver(symbols: Span<'_>, strings: Span<'_>) -> Result<bool> {
    const FUNCTION: u8 = 2;
    const SYMBOL_BYTES: usize = 24;
    const STEP: u64 = 8192 * SYMBOL_BYTES as u64;
    let mut offsets = Vec::new();
    for start in (0..strings.len).step_by(STEP as usize) {
        let piece = strings.after(start).head(STEP + 16)?;
        for name in DRIVER_FUNCTIONS {
            offsets.extend(memchr::memmem::find_iter(&piece, name).map(|at| start + at as u64));
        }
    }
    offsets.sort_unstable();
    let mut has_first_call = false;
    for start in (0..symbols.len).step_by(STEP as usize).filter(|_| !offsets.is_empty()) {
        for symbol in symbols.after(start).head(STEP)?.chunks_exact(SYMBOL_BYTES) {
            let (name, is_defined) = (number(symbol, 0, 4), number(symbol, 6, 2) != 0);
            if is_defined && symbol[4] & 0xf == FUNCTION {
                has_first_call |= offsets.binary_search(&name).is_ok();
                if !is_of_driver(&strings.after(name).head(8)?) {
                    return Ok(false);
                }
            }
        }
    }
    Ok(has_first_call)
}

impl Links {
    /// Of a file of 64 bits. All CPUs that CUDA runs on are little-endian.
    pub(super) fn of_elf(sections: &[Section<'_>]) -> Result<Self> {
        let section = |name| sections.iter().find(|it| it.name == name).map(|it| it.span);
        let (Some(dynamic), Some(strings)) = (section(".dynamic"), section(".dynstr")) else {
            return Ok(Self::default());
        };
        let (mut links, mut rpath, mut runpath) = (Self::default(), None, None);
        for entry in dynamic.head(16 * MAX_LIBRARIES as u64)?.chunks_exact(16) {
            let text = || string_at(strings, number(entry, 8, 8));
            match number(entry, 0, 8) {
                DT_NEEDED => links.needed.push(text()?),
                DT_SONAME => links.soname = Some(text()?),
                DT_RPATH => rpath = Some(text()?),
                DT_RUNPATH => runpath = Some(text()?),
                0 => break,
                _ => {}
            }
        }
        links.is_inherited = runpath.is_none();
        links
            .search_path
            .extend(runpath.or(rpath).iter().flat_map(|it| it.split(':')).map(String::from));
        links.acts_as_driver =
            section(".dynsym").map_or(Ok(false), |it| defines_driver(it, strings))?;
        Ok(links)
    }

    /// Of any other file. Windows looks for a library beside the one that needs it.
    pub(super) fn of_other(whole: Span<'_>) -> Result<Self> {
        let cache = ReadCache::new(whole);
        let file = object::File::parse(&cache).map_err(damaged)?;
        let mut links = Self { search_path: vec!["$ORIGIN".into()], ..Self::default() };
        for library in file.import_libraries().map_err(damaged)?.take(MAX_LIBRARIES) {
            links.needed.push(String::from_utf8_lossy(library.map_err(damaged)?.name()).into());
        }
        let exports = file.exports().into_iter().flatten().flatten();
        let names: Vec<_> =
            exports.filter_map(|export| Some(export.name().name()?.to_vec())).collect();
        let is_first_call =
            |name: &Vec<u8>| DRIVER_FUNCTIONS.iter().any(|own| own[..own.len() - 1] == **name);
        links.acts_as_driver =
            names.iter().any(is_first_call) && names.iter().all(|it| is_of_driver(it));
        Ok(links)
    }
}
