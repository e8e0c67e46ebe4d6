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

struct Cubin<'a> {
    bytes: &'a [u8],
    elf: object::File<'a>,
}

impl<'a> Cubin<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, String> {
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

    fn section(&self, name: &str) -> &'a [u8] {
        self.elf.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
    }

    /// The banners and options of the tools that made it. The older ABI has none.
    fn tool_notes(&self) -> String {
        String::from_utf8_lossy(self.section(".note.nv.tkinfo")).replace('\0', " ")
    }

    /// Whether `.nv.compat` marks an `a` target, as it does from CUDA 13 on.
    fn is_marked_specific(&self) -> bool {
        const SIZED: u8 = 4;
        const SPECIFIC: u8 = 9;
        let mut rest = self.section(".nv.compat");
        while let [format, attribute, low, high, after @ ..] = rest {
            let value = u16::from_le_bytes([*low, *high]);
            if *attribute == SPECIFIC {
                return value != 0;
            }
            let data_bytes = if *format == SIZED { usize::from(value) } else { 0 };
            rest = after.get(data_bytes..).unwrap_or_default();
        }
        false
    }

    fn arch(&self) -> Option<Arch> {
        let flags = number(self.bytes, if self.elf.is_64() { 48 } else { 36 }, 4) as u32;
        let (sm, is_specific) = if self.has_newer_abi() {
            (flags >> 8 & 0xff, flags & 0x8 != 0 || self.is_marked_specific())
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

    fn release(&self) -> Option<Version> {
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

pub(super) fn contents(bytes: &[u8]) -> Result<Contents, String> {
    let cubin = Cubin::parse(bytes)?;
    let mut contents = Contents {
        release: cubin.release(),
        has_code: cubin.has_code(),
        arch: cubin.arch(),
        ..Contents::default()
    };
    for symbol in cubin.elf.symbols() {
        if let SymbolFlags::Elf { st_other, .. } = symbol.flags()
            && st_other.0 & KERNEL_MARK != 0
            && !symbol.is_undefined()
            && let Ok(name) = symbol.name_bytes()
        {
            contents.add_kernel(name);
        }
    }
    Ok(contents)
}
