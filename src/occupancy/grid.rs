//! From blocks per SM to a block size, a grid and waves.

use super::sm::{DEFAULT_SMEM_BYTES, LARGEST_BLOCK, Limit, Sm, WARP};
use crate::{
    Arch, Capability, Code, Device, Error, Source, Usage, base::error::Result,
    base::json::to_object,
};
use std::cmp::Reverse;

/// Among block sizes of equal occupancy, the one nearest to this is recommended.
const USUAL_BLOCK: u32 = 256;
const LARGEST_CLUSTER: u32 = 16;
/// Far beyond any GPU. A number between a GPU's limit and these gives 0 blocks, not an error.
const MOST_THINGS: u64 = 1 << 16;
const MOST_BYTES: u64 = 1 << 28;

/// How a kernel is to be launched. Set the fields that apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// Threads per block. If `None`, a size is recommended.
    pub block: Option<u32>,
    /// Blocks of work in all, for counting waves.
    pub tiles: Option<u64>,
    /// SMs to leave free, as for communication kernels.
    pub sm_margin: u32,
    /// Blocks per cluster.
    pub cluster: Option<u32>,
}

/// How a launch fills one GPU or architecture. What needs an unknown SM count is `None`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The GPU's name.
    pub name: Option<String>,
    /// The architecture or, for a compiled kernel, its target.
    pub arch: Arch,
    /// Where the GPU's facts came from.
    pub source: Option<Source>,
    /// The GPU's streaming multiprocessors.
    pub sm_count: Option<u32>,
    /// Threads per block, as given or as recommended.
    pub block: u32,
    /// 0 if the kernel cannot be launched so.
    pub blocks_per_sm: u32,
    /// The share of an SM's warps that those blocks take, from 0 to 1.
    pub occupancy: f64,
    /// Each resource that has no room for one more block.
    pub limited_by: Vec<Limit>,
    /// Whether the kernel must raise `cudaFuncAttributeMaxDynamicSharedMemorySize`.
    pub needs_opt_in: bool,
    /// Blocks per cluster.
    pub cluster: Option<u32>,
    /// The blocks that are resident at once, in whole clusters.
    pub persistent_grid: Option<u64>,
    /// Whether the blocks and the grid may be too many: the cluster capacity is unknown, or a
    /// kernel's dynamic shared memory is, or it uses tensor memory.
    pub upper_bound: bool,
    /// The waves that the tiles take, rounded up.
    pub waves: Option<u64>,
    /// How full the last wave is, up to 1.
    pub last_wave_fill: Option<f64>,
    /// Each block size that was weighed, if one was to be recommended.
    pub block_sizes: Vec<BlockSize>,
}

to_object!(Occupancy {
    name,
    arch,
    source,
    sm_count,
    block,
    blocks_per_sm,
    occupancy,
    limited_by,
    needs_opt_in,
    cluster,
    persistent_grid,
    upper_bound,
    waves,
    last_wave_fill,
    block_sizes
});

/// One block size's occupancy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BlockSize {
    /// Threads per block.
    pub block: u32,
    /// The blocks that fit on an SM.
    pub blocks_per_sm: u32,
    /// The share of an SM's warps that they take.
    pub occupancy: f64,
}

to_object!(BlockSize { block, blocks_per_sm, occupancy });

fn check_range(name: &str, value: Option<impl Into<u64>>, least: u64, most: u64) -> Result<()> {
    if let Some(value) = value.map(Into::into)
        && !(least..=most).contains(&value)
    {
        return Err(Error::new(Code::BadParam, format!("{name} is {value}"))
            .with_fix(format!("give a number from {least} to {most}")));
    }
    Ok(())
}

pub(crate) fn check(usage: &Usage, launch: &Launch) -> Result<()> {
    check_range("--registers", Some(usage.registers), 1, MOST_THINGS)?;
    check_range("--static-smem", Some(usage.static_smem_bytes), 0, MOST_BYTES)?;
    check_range("--dynamic-smem", Some(usage.dynamic_smem_bytes), 0, MOST_BYTES)?;
    check_range("--barriers", Some(usage.barriers), 0, 16)?;
    check_range("--carveout", usage.carveout_percent, 0, 100)?;
    check_range("--block", launch.block, 1, MOST_THINGS)?;
    check_range("--tiles", launch.tiles, 1, 1 << 53)?;
    check_range("--sm-margin", Some(launch.sm_margin), 0, MOST_THINGS)?;
    check_range("--cluster", launch.cluster, 1, MOST_THINGS)
}

impl BlockSize {
    fn of(sm: &Sm, usage: &Usage, block: u32) -> Self {
        let fit = sm.fit(usage, block);
        let occupancy = f64::from(fit.warps_per_sm) / f64::from(sm.max_warps());
        Self { block, blocks_per_sm: fit.blocks_per_sm, occupancy }
    }
}

/// The block size to use and, if it had to be recommended, all that were weighed.
fn choose_block(sm: &Sm, usage: &Usage, launch: &Launch) -> (u32, Vec<BlockSize>) {
    // A kernel with launch bounds is nearly always written for blocks of just that size.
    if let Some(block) = launch.block.or(usage.max_block) {
        return (block, Vec::new());
    }
    let candidates = (WARP..=LARGEST_BLOCK).step_by(WARP as usize);
    let sizes: Vec<_> = candidates.map(|block| BlockSize::of(sm, usage, block)).collect();
    let best = sizes.iter().max_by_key(|size| {
        (size.blocks_per_sm * size.block, Reverse(size.block.abs_diff(USUAL_BLOCK)))
    });
    (best.map_or(USUAL_BLOCK, |size| size.block), sizes)
}

/// How many clusters of `size` blocks are resident at once, if that is known.
fn resident_clusters(
    capability: Capability,
    device: Option<&Device>,
    blocks_per_sm: u32,
    size: u32,
) -> Option<u32> {
    if capability.major < 9 {
        // Without clusters, a block is on its own.
        return Some(if size == 1 { u32::MAX } else { 0 });
    }
    if size > LARGEST_CLUSTER {
        return Some(0);
    }
    device?.cluster_capacity(blocks_per_sm, size)
}

/// An SM holds fewer blocks when they come in clusters: 8 on an H100, in place of 32.
fn clustered_blocks_per_sm(device: &Device, blocks_per_sm: u32) -> Option<u32> {
    Some(device.cluster_capacity(blocks_per_sm, 1)?.div_ceil(device.sm_count?.max(1)))
}

impl Occupancy {
    /// Works it out for an architecture alone, or for a device from any source. No tool is run,
    /// so clusters are exact only if the device has its `cluster_capacities`.
    pub fn of(arch: Arch, device: Option<&Device>, usage: &Usage, launch: &Launch) -> Result<Self> {
        check(usage, launch)?;
        let capability = device.and_then(|gpu| gpu.compute_capability).unwrap_or(arch.capability());
        let sm = Sm::of(capability)?;
        let (block, block_sizes) = choose_block(&sm, usage, launch);
        let smem = usage.static_smem_bytes + usage.dynamic_smem_bytes;

        let BlockSize { blocks_per_sm, occupancy, .. } = BlockSize::of(&sm, usage, block);
        let mut result = Self {
            name: device.and_then(|gpu| gpu.name.clone().or(gpu.slug.clone())),
            arch,
            source: device.map(|gpu| gpu.source),
            sm_count: device.and_then(|gpu| gpu.sm_count),
            block,
            blocks_per_sm,
            occupancy,
            limited_by: sm.fit(usage, block).limited_by().collect(),
            needs_opt_in: blocks_per_sm > 0
                && usage.dynamic_smem_bytes > 0
                && smem > DEFAULT_SMEM_BYTES,
            cluster: launch.cluster,
            persistent_grid: None,
            upper_bound: false,
            waves: None,
            last_wave_fill: None,
            block_sizes,
        };
        let mut clusters = None;
        if let Some(size) = launch.cluster {
            clusters = resident_clusters(capability, device, blocks_per_sm, size);
            result.limit_to_clusters(device, clusters);
        }
        if let Some(sm_count) = result.sm_count {
            result.lay_out_grid(sm_count, launch, clusters)?;
        }
        Ok(result)
    }

    fn limit_to_clusters(&mut self, device: Option<&Device>, clusters: Option<u32>) {
        let most = match clusters {
            Some(0) => Some(0),
            _ => device.and_then(|device| clustered_blocks_per_sm(device, self.blocks_per_sm)),
        };
        if let Some(most) = most
            && most < self.blocks_per_sm
        {
            self.occupancy *= f64::from(most) / f64::from(self.blocks_per_sm);
            self.blocks_per_sm = most;
            self.limited_by = vec![Limit::Cluster];
            self.needs_opt_in &= most > 0;
        }
        self.upper_bound = clusters.is_none() && self.blocks_per_sm > 0;
    }

    fn lay_out_grid(
        &mut self,
        sm_count: u32,
        launch: &Launch,
        clusters: Option<u32>,
    ) -> Result<()> {
        let largest_margin = u64::from(sm_count).saturating_sub(1);
        check_range("--sm-margin", Some(launch.sm_margin), 0, largest_margin)?;
        let cluster = u64::from(launch.cluster.unwrap_or(1));
        let blocks = u64::from(sm_count - launch.sm_margin) * u64::from(self.blocks_per_sm);
        let grid = (blocks / cluster).min(clusters.map_or(u64::MAX, u64::from)) * cluster;
        self.persistent_grid = Some(grid);
        if let Some(tiles) = launch.tiles
            && grid > 0
        {
            self.waves = Some(tiles.div_ceil(grid));
            self.last_wave_fill = Some(((tiles - 1) % grid + 1) as f64 / grid as f64);
        }
        Ok(())
    }
}
