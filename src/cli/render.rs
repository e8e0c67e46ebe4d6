//! `cuprobe render`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    printer::{note, print},
    probe_args::ProbeArgs,
    run::RunCommand,
};
use cuprobe::Error;

#[derive(clap::Args)]
pub(super) struct RenderCommand {
    #[command(flatten)]
    probe: ProbeArgs,
}

impl Runnable for RenderCommand {
    const OPTIONS: &[Section] = RunCommand::OPTIONS;

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let rendered = options.cuprobe()?.render(&self.probe.probe()?)?;
        if out.json {
            return out.answer(&rendered, &[], String::new);
        }
        // `answer` would trim the source.
        rendered.warnings.iter().for_each(note);
        print(&rendered.bytes)?;
        Ok(0)
    }
}
