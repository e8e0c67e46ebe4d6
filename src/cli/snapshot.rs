//! `cuprobe snapshot`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    printer::{named_file, print_json},
    progress,
};
use cuprobe::Error;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct SnapshotCommand {
    /// Write to this file, whole or not at all, in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also measure each GPU, so that `diff` can point out a slow card
    #[arg(long)]
    measure: bool,
}

impl Runnable for SnapshotCommand {
    const OPTIONS: &[Section] = &[Section::LIVE, Section::TOOLS];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let snapshot = options.cuprobe()?.with_measurements(self.measure).take_snapshot()?;
        // The file may be the terminal.
        progress::finish();
        for warning in &snapshot.warnings {
            out.remark(warning);
        }
        let file = named_file(&self.output);
        if let Some(path) = file {
            snapshot.write(path)?;
        }
        if out.json || file.is_none() {
            print_json(&snapshot)?;
        }
        Ok(0)
    }
}
