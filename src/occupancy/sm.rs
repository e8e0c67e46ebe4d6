//! How many blocks of a kernel fit on one SM. This is arithmetic alone, and allocates nothing.

use crate::{
    Capability, Code, Error, Usage,
    base::{error::Result, table::Row},
    model::arch::table,
};
use std::fmt;

pub(super) const WARP: u32 = 32;
pub(super) const LARGEST_BLOCK: u32 = 1024;
/// More shared memory than this per block is given only to a kernel that opts in.
pub(super) const DEFAULT_SMEM_BYTES: u32 = 48 << 10;

/// What keeps another block from fitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The SM's warps, or a block of more than 1024 threads.
    Warps,
    /// The register file.
    Registers,
    /// Shared memory.
    SharedMemory,
    /// The SM's number of blocks.
    Blocks,
    /// The SM's named barriers.
    Barriers,
    /// The kernel's `__launch_bounds__`.
    LaunchBounds,
    /// The GPU has no clusters of that size, or holds fewer blocks when they come in clusters.
    Cluster,
}

crate::base::json::as_word!(Limit {
    Warps "warps", Registers "registers", SharedMemory "shared_memory", Blocks "blocks",
    Barriers "barriers", LaunchBounds "launch_bounds", Cluster "cluster"
} otherwise None);

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

const LIMITS: [Limit; 6] = [
    Limit::Warps,
    Limit::Registers,
    Limit::SharedMemory,
    Limit::Blocks,
    Limit::Barriers,
    Limit::LaunchBounds,
];

/// The blocks that fit on one SM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fit {
    /// 0 if the kernel cannot be launched so.
    pub blocks_per_sm: u32,
    /// The warps in those blocks.
    pub warps_per_sm: u32,
    allowed_by: [u32; LIMITS.len()],
}

impl Fit {
    /// Each resource that has no room for one more block.
    pub fn limited_by(&self) -> impl Iterator<Item = Limit> + use<> {
        let blocks = self.blocks_per_sm;
        let limits = LIMITS.into_iter().zip(self.allowed_by);
        limits.filter(move |(_, allowed)| *allowed == blocks).map(|(limit, _)| limit)
    }
}

/// The limits and allocation rules of one architecture's SM.
///
/// ```
/// # use cuprobe::{Sm, Usage};
/// let hopper = Sm::of("9.0".parse()?)?;
/// assert_eq!(hopper.fit(&Usage::new(64), 256).blocks_per_sm, 4);
/// # Ok::<(), cuprobe::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sm {
    warps: u32,
    blocks: u32,
    barriers: Option<u32>,
    registers_per_thread: u32,
    registers_per_block: u32,
    registers_per_partition: u32,
    register_unit: u32,
    partitions: u32,
    smem: u32,
    smem_per_block: u32,
    smem_reserved: u32,
    smem_unit: u32,
    /// The sizes to which shared memory can be set, ascending, then zeros.
    carveouts: [u32; 16],
}

/// Rounds up to a multiple of `unit`, which is a power of two.
fn round_up(value: u32, unit: u32) -> u32 {
    value.saturating_add(unit - 1) & !(unit - 1)
}

impl Sm {
    /// The rules for a capability. One that cuprobe has no rules for is an error, never a guess.
    pub fn of(capability: Capability) -> Result<Self> {
        table::row(capability, |row| Self::from_row(capability, row)).flatten().ok_or_else(|| {
            Error::new(
                Code::ArchUnsupported,
                format!("cuprobe has no occupancy rules for capability {capability}"),
            )
            .with_fix(
                "update cuprobe, or ask the GPU with cudaOccupancyMaxActiveBlocksPerMultiprocessor",
            )
        })
    }

    fn from_row(capability: Capability, row: &Row<'_>) -> Option<Self> {
        let partitions = row.get("sub_partitions")?;
        let smem = row.get("smem_per_sm_bytes")?;
        let mut carveouts = [0; 16];
        carveouts[0] = smem;
        let listed = row.text("smem_carveouts_kib").into_iter().flat_map(|list| list.split(' '));
        for (slot, kib) in carveouts.iter_mut().zip(listed) {
            *slot = kib.parse::<u32>().ok()? << 10;
        }
        Some(Self {
            warps: row.get("max_warps_per_sm")?,
            blocks: row.get("max_blocks_per_sm")?,
            barriers: row.get("barriers_per_sm"),
            registers_per_thread: if capability.major < 7 { 255 } else { 256 },
            registers_per_block: row.get("regs_per_block")?,
            registers_per_partition: row.get::<u32>("regs_per_sm")? / partitions,
            register_unit: row.get("reg_alloc_unit")?,
            partitions,
            smem,
            smem_per_block: row.get("smem_optin_per_block_bytes")?,
            smem_reserved: row.get("reserved_smem_per_block_bytes")?,
            smem_unit: row.get("smem_alloc_unit_bytes")?,
            carveouts,
        })
    }

    /// The warps that an SM can hold.
    pub const fn max_warps(&self) -> u32 {
        self.warps
    }

    /// How blocks of `block` threads fit, if the kernel opts in to large shared memory.
    #[inline]
    pub fn fit(&self, usage: &Usage, block: u32) -> Fit {
        let warps = block.div_ceil(WARP).max(1);
        // In the order of `LIMITS`.
        let allowed_by = [
            if (1..=LARGEST_BLOCK).contains(&block) { self.warps / warps } else { 0 },
            self.by_registers(usage.registers, warps),
            self.by_shared_memory(usage),
            self.blocks,
            self.barriers.and_then(|all| all.checked_div(usage.barriers)).unwrap_or(u32::MAX),
            if usage.max_block.is_some_and(|most| block > most) { 0 } else { u32::MAX },
        ];
        let blocks_per_sm = allowed_by.into_iter().fold(u32::MAX, u32::min);
        Fit { blocks_per_sm, warps_per_sm: blocks_per_sm * warps, allowed_by }
    }

    #[inline]
    fn by_registers(&self, registers: u32, warps: u32) -> u32 {
        let per_warp = round_up(registers.saturating_mul(WARP), self.register_unit);
        // A block is admitted as if it spread evenly over four partitions, even where there are two.
        let admitted = per_warp.saturating_mul(round_up(warps, 4));
        if registers > self.registers_per_thread || admitted > self.registers_per_block {
            return 0;
        }
        // A warp's registers lie within one partition, so each partition's remainder is lost.
        let per_partition = self.registers_per_partition.checked_div(per_warp);
        per_partition.map_or(u32::MAX, |resident| resident * self.partitions / warps)
    }

    #[inline]
    fn by_shared_memory(&self, usage: &Usage) -> u32 {
        let asked = usage.static_smem_bytes.saturating_add(usage.dynamic_smem_bytes);
        if asked > self.smem_per_block {
            return 0;
        }
        let allocated = round_up(asked + self.smem_reserved, self.smem_unit);
        let mut available = self.smem;
        if let Some(percent) = usage.carveout_percent {
            let least = allocated.max(self.smem * percent.min(100) / 100);
            available = self.carveouts.into_iter().find(|size| *size >= least).unwrap_or(self.smem);
        }
        available.checked_div(allocated).unwrap_or(u32::MAX)
    }
}
