//! What `occupancy` and `kernel` share.

use super::{
    Section,
    format::{joined, percent, shown},
    options::{GPUS, SNAPSHOT, TARGETS},
};
use crate::probe::expression::{Expression, launch::BlockExpression};
use cuprobe::{Error, Launch, Occupancy};
use serde_json::Value;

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

/// Only the number of a cluster's blocks decides how it fills the GPU.
fn parse_cluster(text: &str) -> Result<u32, String> {
    let sizes: Result<Vec<u32>, _> =
        text.split(['x', ',']).map(|size| size.trim().parse()).collect();
    let sizes = sizes.ok().filter(|sizes| sizes.len() <= 3).ok_or("write it like 4 or 2x2")?;
    Ok(sizes.into_iter().fold(1, u32::saturating_mul))
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(super) struct LaunchArgs {
    /// Threads per block, such as 256, 32x8 or an expression [default: recommend a size]
    #[arg(long, value_name = "THREADS")]
    pub block: Option<String>,
    /// Shared memory that the launch asks for, such as 96KiB or an expression
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true)]
    pub dynamic_smem: Option<String>,
    /// The kernel's preferred share of shared memory [default: all that there is]
    #[arg(long, value_name = "PERCENT")]
    pub carveout: Option<u32>,
    /// Blocks of work in all, for counting waves; a number or an expression
    #[arg(long, value_name = "N")]
    pub tiles: Option<String>,
    /// SMs to leave free
    #[arg(long, value_name = "N", default_value = "0")]
    pub sm_margin: u32,
    /// Blocks per cluster, such as 4 or 2x2
    #[arg(long, value_name = "N", value_parser = parse_cluster)]
    pub cluster: Option<u32>,
}

fn no_names(_: &str) -> Value {
    Value::Null
}

/// The value of an expression that has no names.
fn constant(option: &'static str, text: Option<&str>, most: u64) -> Result<Option<u64>, Error> {
    let Some(text) = text else { return Ok(None) };
    let expression = Expression::parse_amount(option, text)?;
    expression.check_names(&[]).map_err(|error| error.with_fix(NO_NAMES))?;
    expression.count(&no_names, most)
}

const NO_NAMES: &str = "give numbers; only `cuprobe kernel` has names";

impl LaunchArgs {
    /// The launch, if its expressions have no names.
    pub(super) fn constant_launch(&self) -> Result<Launch, Error> {
        let mut launch =
            Launch { sm_margin: self.sm_margin, cluster: self.cluster, ..Launch::default() };
        if let Some(text) = &self.block {
            let block = BlockExpression::parse(text)?;
            block.check_names(&[]).map_err(|error| error.with_fix(NO_NAMES))?;
            launch.block = Some(block.threads(&no_names)?);
        }
        launch.tiles = constant("--tiles", self.tiles.as_deref(), u64::MAX)?;
        Ok(launch)
    }

    pub(super) fn constant_dynamic_smem_bytes(&self) -> Result<u32, Error> {
        let bytes = constant("--dynamic-smem", self.dynamic_smem.as_deref(), u32::MAX.into())?;
        Ok(bytes.unwrap_or(0) as u32)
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
