//! `cuprobe probes`.

use super::{
    GivenOptions, Printer, Runnable,
    format::{joined, table},
};
use cuprobe::{BuiltIn, Declaration, Error, Probe};
use serde_json::json;

#[derive(clap::Args)]
pub(super) struct ProbesCommand {
    /// Print cuprobe.cuh, for an editor or a build by hand
    #[arg(long)]
    header: bool,
}

impl Runnable for ProbesCommand {
    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        if self.header {
            return out.answer(json!({ "text": Probe::HEADER, "warnings": [] }), &[], || {
                Probe::HEADER.into()
            });
        }
        let probes = options.cuprobe()?.probes()?;
        let header = ["Name", "Parameters", "Reports"].map(String::from);
        out.answer(json!({ "probes": probes, "warnings": [] }), &[], || {
            table([header].into_iter().chain(probes.iter().map(row)))
        })
    }
}

fn row(probe: &BuiltIn) -> [String; 3] {
    let param = |one: &Declaration| {
        let default = one.default.as_ref().map(|value| format!(" = {value}")).unwrap_or_default();
        format!("{}: {}{default}", one.name, one.kind)
    };
    [probe.name.clone(), joined(probe.params.iter().map(param), ", "), probe.description.clone()]
}
