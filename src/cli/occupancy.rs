//! `cuprobe occupancy`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::{percent, table},
    launch::{self, LaunchArgs},
};
use cuprobe::{Error, Occupancy, Usage};

#[derive(clap::Args)]
pub(super) struct OccupancyCommand {
    /// Registers per thread
    #[arg(long, value_name = "N")]
    registers: u32,
    /// Shared memory that the kernel declares, such as 16KiB
    #[arg(long, value_name = "SIZE", value_parser = launch::parse_size, default_value = "0", allow_hyphen_values = true)]
    static_smem: u32,
    /// Named barriers that the kernel uses
    #[arg(long, value_name = "N", default_value = "1")]
    barriers: u32,
    #[command(flatten)]
    launch: LaunchArgs,
}

impl Runnable for OccupancyCommand {
    const OPTIONS: &[Section] = &[launch::SEVERAL_GPUS, Section::LIVE, Section::TOOLS];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let mut usage = Usage::new(self.registers);
        usage.static_smem_bytes = self.static_smem;
        usage.dynamic_smem_bytes = self.launch.constant_dynamic_smem_bytes()?;
        usage.barriers = self.barriers;
        usage.carveout_percent = self.launch.carveout;
        let answer = options.cuprobe()?.occupancy(&usage, &self.launch.constant_launch()?)?;
        out.answer(&answer, &answer.warnings, || describe(&answer.results))
    }
}

fn describe(results: &[Occupancy]) -> String {
    let mut charts = String::new();
    let mut rows: Vec<Vec<_>> =
        vec![["GPU"].into_iter().chain(launch::COLUMNS).map(String::from).collect()];
    for result in results {
        if !result.block_sizes.is_empty() {
            charts += &chart(result);
        }
        rows.push([launch::target(result)].into_iter().chain(launch::cells(result)).collect());
    }
    charts + &table(rows) + launch::opt_in_note(results.iter())
}

/// The block sizes that people use, and the recommended one.
fn chart(result: &Occupancy) -> String {
    let mut text = launch::target(result) + "\n";
    for size in &result.block_sizes {
        let is_chosen = size.block == result.block;
        let is_usual = size.block.is_multiple_of(if size.block < 256 { 32 } else { 128 });
        if is_chosen || is_usual {
            let bar = "#".repeat((size.occupancy * 32.0).round() as usize);
            let mark = if is_chosen && size.blocks_per_sm > 0 { "  recommended" } else { "" };
            text += &format!("{:>6}  {bar:<32} {:>4}{mark}\n", size.block, percent(size.occupancy));
        }
    }
    text + "\n"
}
