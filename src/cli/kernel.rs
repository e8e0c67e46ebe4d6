//! `cuprobe kernel`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::{shown, table},
    launch::{self, LaunchArgs},
    probe_args::ProbeArgs,
};
use cuprobe::{Error, Kernel, KernelOptions};

#[derive(clap::Args)]
pub(super) struct KernelCommand {
    #[command(flatten)]
    probe: ProbeArgs,
    /// Report only the kernels with this in their name
    #[arg(long, visible_alias = "name", value_name = "TEXT")]
    filter: Option<String>,
    #[command(flatten)]
    launch: LaunchArgs,
}

impl Runnable for KernelCommand {
    const OPTIONS: &[Section] =
        &[Section::BUILDING, launch::SEVERAL_GPUS, Section::LIVE, Section::TOOLS];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let wanted = KernelOptions {
            filter: self.filter.clone(),
            launch: self.launch.launch(),
            dynamic_smem_bytes: self.launch.dynamic_smem,
            carveout_percent: self.launch.carveout,
        };
        let answer = options.cuprobe()?.kernel(&self.probe.probe()?, &wanted)?;
        out.answer(&answer, &answer.warnings, || self.describe(&answer.results))?;
        for failure in &answer.failures {
            let point = format!("{} {}", failure.arch, self.probe.label(&failure.params));
            out.remark(format!("{}: {}", point.trim(), failure.error));
        }
        Ok(u8::from(!answer.failures.is_empty()))
    }
}

impl KernelCommand {
    fn describe(&self, kernels: &[Kernel]) -> String {
        let names = ["Kernel", "Target", "Registers", "Shared", "Stack", "Spills"];
        let mut rows = vec![names.into_iter().chain(launch::COLUMNS).map(String::from).collect()];
        rows.extend(kernels.iter().map(|kernel| self.row(kernel)));
        table(rows) + launch::opt_in_note(kernels.iter().map(|kernel| &kernel.launch))
    }

    fn row(&self, kernel: &Kernel) -> Vec<String> {
        let name = format!("{} {}", kernel.kernel, self.probe.label(&kernel.params));
        let mut row = vec![
            name.trim().to_owned(),
            launch::target(&kernel.launch),
            kernel.registers.to_string(),
            kernel.static_smem_bytes.to_string(),
            shown(kernel.stack_bytes),
            kernel.spill_bytes.to_string(),
        ];
        row.extend(launch::cells(&kernel.launch));
        row
    }
}
