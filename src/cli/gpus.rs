//! `cuprobe gpus`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::{shown, size, table},
    options::ARCH,
};
use cuprobe::{Arch, Error};
use serde_json::json;

#[derive(clap::Args)]
pub(super) struct GpusCommand {
    /// Only GPUs with this in their name or family
    filter: Option<String>,
}

impl Runnable for GpusCommand {
    const OPTIONS: &[Section] = &[Section::general(&[ARCH.help("Only GPUs of this architecture")])];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let gpus = options.cuprobe()?.gpus(self.filter.as_deref().unwrap_or_default())?;
        out.answer(json!({ "gpus": gpus, "warnings": [] }), &[], || {
            let header =
                ["GPU", "ARCH", "SMS", "MEMORY", "EVIDENCE", "DRIVER'S NAME"].map(String::from);
            let rows = gpus.iter().map(|gpu| {
                [
                    gpu.slug.to_owned(),
                    Arch::from(gpu.compute_capability).to_string(),
                    gpu.sm_count.to_string(),
                    shown(gpu.total_memory_bytes.map(|bytes| format!("~{}", size(bytes)))),
                    gpu.evidence.to_string(),
                    shown(gpu.name),
                ]
            });
            table(std::iter::once(header).chain(rows))
        })
    }
}
