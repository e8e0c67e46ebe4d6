//! Reads what a cubin's kernels need from the records that the driver reads.
//!
//! `.nv.info` has records on all functions, and `.nv.info.SYMBOL` those of one. NVIDIA does not
//! document them, so tests hold them against ptxas, cuobjdump and the driver.

use super::{
    cubin::{Cubin, Record, records},
    span::number,
};
use crate::{
    Usage,
    binary::{name, resources::Resources},
};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, Section, SectionFlags, SymbolFlags};
use std::collections::HashMap;

// The attributes of records.
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const FRAME_BYTES: u8 = 0x11;
const STACK_BYTES: u8 = 0x12;
const REGISTERS: u8 = 0x2f;
const CLUSTER_SIZE: u8 = 0x3d;
const MAX_CLUSTER_SIZE: u8 = 0x3f;
const BARRIERS: u8 = 0x4c;
const TENSOR_MEMORY: [u8; 2] = [0x51, 0x52];

/// The stack of a kernel that recurses.
const UNBOUNDED: u32 = u32::MAX;
/// The bit of a symbol's `st_other` that marks shared memory.
const SHARED_MARK: u8 = 0x40;
/// From sm_90 on, a kernel's shared memory starts with this much for the driver.
const RESERVED_SMEM_BYTES: u64 = 1024;
/// Shared memory that `extern __shared__` may follow is aligned to at least this.
const DYNAMIC_SMEM_ALIGNMENT: u64 = 16;

#[derive(Default)]
pub(crate) struct CubinKernels {
    pub kernels: Vec<Resources>,
    /// The symbols of the kernels whose needs only a device link will settle.
    pub unlinked: Vec<String>,
}

struct Reader<'a, 'b> {
    cubin: &'b Cubin<'a>,
    sections: HashMap<&'a str, Section<'a, 'b>>,
    /// The values of `.nv.info`, by attribute and the index of the function's symbol.
    of_functions: HashMap<(u8, u32), u32>,
}

impl<'a, 'b> Reader<'a, 'b> {
    fn new(cubin: &'b Cubin<'a>) -> Self {
        let named =
            cubin.elf.sections().filter_map(|section| Some((section.name().ok()?, section)));
        let mut of_functions = HashMap::new();
        for record in records(cubin.section(".nv.info")) {
            if let [function, value] = record.numbers().collect::<Vec<_>>()[..] {
                of_functions.insert((record.attribute, function), value);
            }
        }
        Self { cubin, sections: named.collect(), of_functions }
    }

    fn section(&self, kind: &str, symbol: &str) -> Option<&Section<'a, 'b>> {
        self.sections.get(&*format!("{kind}.{symbol}"))
    }

    fn is_linked(&self) -> bool {
        self.cubin.elf.kind() != ObjectKind::Relocatable
    }

    /// Whether a link adds nothing to a kernel: it calls nothing, and no shared memory waits to be
    /// given out.
    fn is_settled(&self, index: u32) -> bool {
        // The call graph is a list of pairs that start with the caller.
        let mut calls = self.cubin.section(".nv.callgraph").chunks_exact(8);
        self.is_linked()
            || !(self.sections.contains_key(".nv_debug.shared")
                || calls.any(|call| number(call, 0, 4) == u64::from(index)))
    }

    fn static_smem_bytes(&self, symbol: &str) -> Option<u32> {
        let mut bytes = self.section(".nv.shared", symbol).map_or(0, ObjectSection::size);
        let has_reserve = self.is_linked() && self.cubin.arch()?.capability().major >= 9;
        if has_reserve && bytes >= RESERVED_SMEM_BYTES {
            bytes -= RESERVED_SMEM_BYTES;
        }
        bytes.try_into().ok()
    }

    /// A cubin does not say which kernel uses dynamic shared memory, only which ones cannot.
    fn may_use_dynamic_smem(&self, symbol: &str) -> bool {
        if self.is_linked() {
            let shared = self.section(".nv.shared", symbol);
            return shared.is_some_and(|section| section.align() >= DYNAMIC_SMEM_ALIGNMENT);
        }
        self.cubin.elf.symbols().filter(ObjectSymbol::is_undefined).any(|symbol| {
            matches!(symbol.flags(), SymbolFlags::Elf { st_other, .. } if st_other.0 & SHARED_MARK != 0)
        })
    }

    /// The older ABI keeps the barriers in the flags of the kernel's code.
    fn barriers_in_flags(&self, symbol: &str) -> Option<u32> {
        let SectionFlags::Elf { sh_flags, .. } = self.section(".text", symbol)?.flags() else {
            return None;
        };
        Some((sh_flags.0 >> 20 & 0x1f) as u32)
    }

    fn resources(&self, symbol: &str, index: u32) -> Option<Resources> {
        let own: Vec<Record<'_>> =
            records(self.section(".nv.info", symbol)?.data().ok()?).collect();
        let find = |attribute| own.iter().find(|record| record.attribute == attribute);
        let product = |attribute| find(attribute)?.numbers().reduce(u32::saturating_mul);
        let of_function = |attribute| self.of_functions.get(&(attribute, index)).copied();

        let required_block = product(REQUIRED_THREADS);
        let mut usage = Usage::new(of_function(REGISTERS)?.max(1));
        usage.static_smem_bytes = self.static_smem_bytes(symbol)?;
        usage.max_block = required_block.or(product(MAX_THREADS));
        usage.barriers = match find(BARRIERS) {
            Some(record) => record.value.into(),
            None => self.barriers_in_flags(symbol)?,
        };
        let stack_bytes = of_function(if self.is_linked() { STACK_BYTES } else { FRAME_BYTES });
        Some(Resources {
            symbol: symbol.to_owned(),
            name: name::readable(symbol),
            usage,
            stack_bytes: stack_bytes.filter(|bytes| *bytes != UNBOUNDED),
            spills: None,
            cluster: product(CLUSTER_SIZE),
            max_cluster: product(MAX_CLUSTER_SIZE),
            required_block,
            may_use_dynamic_smem: self.may_use_dynamic_smem(symbol),
            uses_tensor_memory: TENSOR_MEMORY.into_iter().any(|used| find(used).is_some()),
            diagnostics: Vec::new(),
            release: None,
        })
    }
}

pub(crate) fn of_bytes(bytes: &[u8]) -> Result<CubinKernels, String> {
    read(&Cubin::parse(bytes)?)
}

/// The error is a phrase, to which the caller adds the place.
pub(super) fn read(cubin: &Cubin<'_>) -> Result<CubinKernels, String> {
    let reader = Reader::new(cubin);
    let release = cubin.release();
    let mut found = CubinKernels::default();
    // A damaged file can name one long symbol any number of times.
    let mut room_for_names = cubin.bytes.len();
    for kernel in cubin.kernels() {
        let symbol = kernel.name().map_err(|_| "a kernel's name is damaged")?;
        room_for_names =
            room_for_names.checked_sub(symbol.len()).ok_or("the kernels' names overlap")?;
        let index = kernel.index().0 as u32;
        if !reader.is_settled(index) {
            found.unlinked.push(symbol.to_owned());
            continue;
        }
        let Some(resources) = reader.resources(symbol, index) else {
            return Err(format!("the cubin does not say what {} needs", name::bare(symbol)));
        };
        found.kernels.push(Resources { release, ..resources });
    }
    Ok(found)
}
