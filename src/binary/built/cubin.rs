//! Reads a cubin, which is an ELF file for a GPU.
//!
//! There are two ABIs. CUDA 12 writes the older one for targets before sm_100, and CUDA 13 only
//! the newer. Errors are phrases, to which the caller adds the place.

use super::{image::Contents, span::number};
use crate::{Arch, Variant, Version};
use object::{Object, ObjectSection, ObjectSymbol, SymbolFlags};

const MACHINE_CUDA: &[u8] = &[190, 0];
const NEWER_ABI: u8 = 8;
/// The bit of a symbol's `st_other` that marks a kernel.
const KERNEL_MARK: u8 = 0x10;

/// Whether a file that starts as ELF is for a GPU.
pub(super) fn is_cubin(head: &[u8]) -> bool {
    head.get(18..20) == Some(MACHINE_CUDA)
}

/// An entry of `.nv.info` or `.nv.compat`.
pub(super) struct Record<'a> {
    pub attribute: u8,
    /// A small value, or the length of `data`.
    pub value: u16,
    data: &'a [u8],
}

impl Record<'_> {
    pub(super) fn numbers(&self) -> impl Iterator<Item = u32> {
        self.data.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes))
    }
}

pub(super) fn records(mut section: &[u8]) -> impl Iterator<Item = Record<'_>> {
    const WITH_DATA: u8 = 4;
    std::iter::from_fn(move || {
        let (&[format, attribute, low, high], after) = section.split_first_chunk()?;
        let value = u16::from_le_bytes([low, high]);
        let data;
        (data, section) =
            after.split_at_checked(if format == WITH_DATA { value.into() } else { 0 })?;
        Some(Record { attribute, value, data })
    })
}

/// Whether the records of `.nv.compat` mark an `a` target, as they do from CUDA 13 on.
pub(super) fn marks_specific(section: &[u8]) -> bool {
    const SPECIFIC: u8 = 9;
    records(section).any(|record| record.attribute == SPECIFIC && record.value != 0)
}

pub(super) struct Cubin<'a> {
    pub bytes: &'a [u8],
    pub elf: object::File<'a>,
}

impl<'a> Cubin<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let damaged = |cause| format!("a cubin is cut off or damaged: {cause}");
        if !bytes.starts_with(b"\x7fELF") || !is_cubin(bytes) {
            return Err("a cubin should start here".into());
        }
        let elf = object::File::parse(bytes).map_err(damaged)?;
        for section in elf.sections() {
            if section.name().map_err(damaged)?.starts_with(".text") {
                section.data().map_err(damaged)?;
            }
        }
        Ok(Self { bytes, elf })
    }

    fn has_newer_abi(&self) -> bool {
        self.bytes[8] >= NEWER_ABI
    }

    pub(super) fn section(&self, name: &str) -> &'a [u8] {
        self.elf.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
    }

    /// The banners and options of the tools that made it. The older ABI has none.
    fn tool_notes(&self) -> String {
        String::from_utf8_lossy(self.section(".note.nv.tkinfo")).replace('\0', " ")
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = object::Symbol<'a, '_>> {
        self.elf.symbols().filter(|symbol| {
            matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other.0 & KERNEL_MARK != 0)
                && !symbol.is_undefined()
        })
    }

    pub(super) fn arch(&self) -> Option<Arch> {
        let flags = number(self.bytes, if self.elf.is_64() { 48 } else { 36 }, 4) as u32;
        let (sm, is_specific) = if self.has_newer_abi() {
            (flags >> 8 & 0xff, flags & 0x8 != 0 || marks_specific(self.section(".nv.compat")))
        } else {
            (flags & 0xff, flags & 0x800 != 0)
        };
        // Only the tool's options tell an `f` target from the plain one.
        let variant = if is_specific {
            Variant::Specific
        } else if self.tool_notes().contains(&format!("-arch sm_{sm}f")) {
            Variant::Family
        } else {
            Variant::Plain
        };
        Arch::from_number(sm, variant)
    }

    pub(super) fn release(&self) -> Option<Version> {
        if self.has_newer_abi() {
            return Version::from_banner(&self.tool_notes()).map(Version::release);
        }
        // The ELF version holds it, as 129 for 12.9.
        let packed = number(self.bytes, 20, 4) as u32;
        (10..130).contains(&packed).then(|| Version::new(packed / 10, packed % 10))
    }

    fn has_code(&self) -> bool {
        self.elf.sections().any(|section| {
            let name = section.name().unwrap_or_default();
            [".text", ".nv.global", ".nv.constant"].iter().any(|start| name.starts_with(start))
        })
    }
}

pub(super) fn arch(bytes: &[u8]) -> Result<Arch, String> {
    Cubin::parse(bytes)?.arch().ok_or_else(|| "the cubin's header names no target".into())
}

pub(super) fn contents(cubin: &Cubin<'_>) -> Contents {
    let mut contents = Contents {
        release: cubin.release(),
        arch: cubin.arch(),
        has_code: cubin.has_code(),
        ..Contents::default()
    };
    for name in cubin.kernels().filter_map(|kernel| kernel.name_bytes().ok()) {
        contents.add_kernel(name);
    }
    contents
}

/// A digest of a kernel's instructions, and of the constants that they may read.
pub(crate) fn code_digest(bytes: &[u8], symbol: &str) -> Option<u128> {
    let cubin = Cubin::parse(bytes).ok()?;
    let own = [".text", ".nv.constant2"].map(|kind| cubin.section(&format!("{kind}.{symbol}")));
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    for section in own.into_iter().chain([cubin.section(".nv.constant3")]) {
        hash.update(&section.len().to_le_bytes());
        hash.update(section);
    }
    (!own[0].is_empty()).then(|| hash.digest128())
}

/// The initial values of its variables in global memory, and the strings that its code prints.
pub(crate) fn global_data(bytes: &[u8]) -> &[u8] {
    Cubin::parse(bytes).map_or(&[], |cubin| cubin.section(".nv.global.init"))
}

/// The symbols of its `__constant__` and `__device__` variables.
pub(crate) fn variables(bytes: &[u8]) -> Vec<String> {
    let Ok(cubin) = Cubin::parse(bytes) else { return Vec::new() };
    let is_variable = |symbol: &object::Symbol<'_, '_>| {
        let section = symbol.section_index().and_then(|at| cubin.elf.section_by_index(at).ok());
        let name = section.and_then(|section| section.name().ok()).unwrap_or_default();
        symbol.size() > 0 && (name == ".nv.constant3" || name.starts_with(".nv.global"))
    };
    let symbols = cubin.elf.symbols().filter(is_variable);
    symbols.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect()
}
