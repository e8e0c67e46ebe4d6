//! `cuprobe kernel`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    kernel_text::KernelText,
    launch::{self, LaunchArgs},
    printer::note,
    probe_args::SourceArgs,
};
use cuprobe::{Error, KernelOptions};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct KernelCommand {
    /// A .cu file, a compile_commands.json, a built file or a directory of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
    /// Report this instance of a template, such as 'gemm<BM, BN>'
    #[arg(long, value_name = "KERNEL")]
    instantiate: Vec<String>,
    /// Report only the kernels with this in their name
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Leave out the points and kernels that fail this, such as 'BM * BN <= 4096'
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    conditions: Vec<String>,
    /// Exit with 1 if a kernel fails this, such as 'spill_bytes == 0'
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    require: Vec<String>,
    /// List what changed since this output of --json, and exit with 1 if a kernel got worse
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Print the kernels as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    launch: LaunchArgs,
    /// Blocks in up to three dimensions; exit with 1 if CUDA would refuse them
    #[arg(long, value_name = "BLOCKS")]
    grid: Option<String>,
}

impl Runnable for KernelCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[super::options::ONLY, super::options::EXCLUDE]),
        Section::BUILDING,
        launch::SEVERAL_GPUS,
        Section::LIVE,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let wanted = KernelOptions {
            filter: self.filter.clone(),
            sm_margin: self.launch.sm_margin,
            cluster: self.launch.cluster,
            carveout_percent: self.launch.carveout,
            block: self.launch.block.clone(),
            dynamic_smem: self.launch.dynamic_smem.clone(),
            tiles: self.launch.tiles.clone(),
            grid: self.grid.clone(),
            instantiate: self.instantiate.clone(),
            r#where: self.conditions.clone(),
            require: self.require.clone(),
            baseline: self.baseline.clone(),
        };
        let probes: Vec<_> =
            self.files.iter().map(|file| self.source.probe(file)).collect::<Result<_, _>>()?;
        let answer = options.cuprobe()?.kernels(&probes, &wanted)?;

        let text = KernelText { answer: &answer, source: &self.source };
        let changes = || if self.baseline.is_some() { text.changes() } else { String::new() };
        out.answer(&answer, &answer.warnings, || match self.csv {
            true => text.csv(),
            false => format!("{}\n{}", text.tables(), changes()),
        })?;
        if self.csv && self.baseline.is_some() {
            note(changes().trim_end());
        }
        for complaint in text.complaints() {
            out.remark(complaint);
        }
        Ok(u8::from(!answer.passes()))
    }
}
