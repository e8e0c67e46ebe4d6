//! What `occupancy` and `kernel` share.

use super::{
    Section,
    format::{joined, percent, shown},
    options::{GPUS, SNAPSHOT, TARGETS},
};
use cuprobe::{Launch, Occupancy};

/// Both answer for several GPUs at once.
pub(super) const SEVERAL_GPUS: Section = Section::which_gpu(&[
    TARGETS.help(r#"Answer for these architectures, such as "80;90a""#),
    GPUS,
    SNAPSHOT,
]);

/// Reads `4096`, `48KiB` or `0.5MiB`. `KB` could mean either 1000 or 1024, so it is refused.
pub(super) fn parse_size(text: &str) -> Result<u32, String> {
    let bytes =
        crate::base::text::parse_size(text).ok_or("write bytes, or a size such as 48KiB")?;
    if bytes.fract() != 0.0 || bytes > f64::from(u32::MAX) {
        return Err("it is not a usable number of bytes".into());
    }
    Ok(bytes as u32)
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct LaunchArgs {
    /// Threads per block [default: recommend a size]
    #[arg(long, value_name = "THREADS")]
    block: Option<u32>,
    /// Shared memory that the launch asks for, such as 96KiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "0", allow_hyphen_values = true)]
    pub dynamic_smem: u32,
    /// The kernel's preferred share of shared memory [default: all that there is]
    #[arg(long, value_name = "PERCENT")]
    pub carveout: Option<u32>,
    /// Blocks of work in all, for counting waves
    #[arg(long, value_name = "N")]
    tiles: Option<u64>,
    /// SMs to leave free
    #[arg(long, value_name = "N", default_value = "0")]
    sm_margin: u32,
    /// Blocks per cluster
    #[arg(long, value_name = "N")]
    cluster: Option<u32>,
}

impl LaunchArgs {
    pub(super) fn launch(&self) -> Launch {
        let Self { block, tiles, sm_margin, cluster, .. } = *self;
        Launch { block, tiles, sm_margin, cluster }
    }
}

pub(super) fn target(result: &Occupancy) -> String {
    result.name.as_ref().map_or(result.arch.to_string(), |name| format!("{name} ({})", result.arch))
}

pub(super) const COLUMNS: [&str; 6] =
    ["Block", "Blocks/SM", "Occupancy", "Limited by", "Grid", "Waves"];

pub(super) fn cells(result: &Occupancy) -> [String; COLUMNS.len()] {
    let at_most = if result.upper_bound { "at most " } else { "" };
    let waves = result.waves.zip(result.last_wave_fill);
    [
        result.block.to_string(),
        result.blocks_per_sm.to_string(),
        percent(result.occupancy),
        joined(&result.limited_by, ", "),
        shown(result.persistent_grid.map(|grid| format!("{at_most}{grid}"))),
        shown(waves.map(|(waves, fill)| format!("{waves}, the last {} full", percent(fill)))),
    ]
}

pub(super) fn opt_in_note<'a>(mut results: impl Iterator<Item = &'a Occupancy>) -> &'static str {
    if !results.any(|result| result.needs_opt_in) {
        return "";
    }
    "\nFor more than 48 KiB, the kernel must opt in with cudaFuncAttributeMaxDynamicSharedMemorySize."
}
