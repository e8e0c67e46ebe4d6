//! `cuprobe` with no command.

use super::{
    GivenOptions, Printer, Runnable, Section, devices,
    format::{shown, size, table},
};
use cuprobe::{Code, Cuprobe, Device, Error, Inventory, Source, Toolkit, Via};
use serde_json::json;

#[derive(clap::Args)]
pub(super) struct OverviewCommand {}

impl Runnable for OverviewCommand {
    const OPTIONS: &[Section] = &[Section::TOOLS];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let cuprobe = options.cuprobe()?;
        let toolkits = cuprobe.toolkits()?;
        let toolkit = toolkits.selected();
        let (inventory, problem) = match cuprobe.devices() {
            Ok(inventory) => (inventory, None),
            Err(problem) => (without_gpus(cuprobe, &problem), Some(problem)),
        };
        let body = json!({
            "toolkit": toolkit,
            "versions": inventory.versions,
            "devices": inventory.devices,
            "hidden": inventory.hidden,
            "problem": problem,
            "warnings": inventory.warnings,
        });
        out.answer(body, &inventory.warnings, || describe(toolkit, &inventory, problem.as_ref()))
    }
}

/// The OS may still know the driver's release, and why the GPUs are out of reach.
fn without_gpus(cuprobe: Cuprobe, problem: &Error) -> Inventory {
    let mut inventory = match problem.code() {
        Code::Timeout | Code::GpuDisabled => Inventory::default(),
        _ => cuprobe.via(Via::Os).devices().unwrap_or_default(),
    };
    inventory.devices.clear();
    inventory.warnings = problem.warnings().to_vec();
    inventory
}

fn describe(toolkit: Option<&Toolkit>, inventory: &Inventory, problem: Option<&Error>) -> String {
    let mut driver = devices::driver(&inventory.versions);
    if driver.is_empty() {
        driver = "none in use".to_owned();
    }
    let mut rows = vec![
        ["Toolkit".to_owned(), toolkit_line(toolkit, inventory)],
        ["Driver".to_owned(), driver],
    ];
    rows.extend(inventory.devices.iter().map(gpu_line));
    if let Some(problem) = problem {
        rows.push(["GPUs".to_owned(), format!("none [{}]: {}", problem.code(), problem.message())]);
    }
    rows.extend(inventory.hidden.iter().map(|gpu| ["Hidden".to_owned(), gpu.to_string()]));
    table(rows) + "\n`cuprobe --help` lists the commands."
}

fn gpu_line(gpu: &Device) -> [String; 2] {
    let memory = shown(gpu.total_memory_bytes.map(size));
    let facts = format!(
        "{}, {}, {} SMs, {memory}",
        shown(gpu.name.as_ref()),
        shown(gpu.arch),
        shown(gpu.sm_count)
    );
    let is_recorded = matches!(gpu.source, Source::Catalog | Source::Snapshot);
    let origin = if is_recorded { format!(" (from the {})", gpu.source) } else { String::new() };
    [format!("GPU {}", shown(gpu.ordinal)), facts + &origin]
}

fn toolkit_line(toolkit: Option<&Toolkit>, inventory: &Inventory) -> String {
    let Some(toolkit) = toolkit else { return "none usable; see `cuprobe toolkits`".to_owned() };
    let support = devices::support(&inventory.versions).map(|verdict| format!(", {verdict}"));
    format!(
        "nvcc {} at {}{}",
        shown(toolkit.version),
        toolkit.nvcc.display(),
        support.unwrap_or_default()
    )
}
