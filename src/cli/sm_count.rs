//! `cuprobe sm-count`.

use super::{GivenOptions, Printer, Runnable, Section, options::PICK};
use cuprobe::Error;

#[derive(clap::Args)]
pub(super) struct SmCountCommand {}

impl Runnable for SmCountCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[PICK]),
        Section::ONE_ARCH,
        Section::LIVE,
        Section::RECORDED,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let answer = options.cuprobe()?.sm_count()?;
        out.answer(&answer, &answer.warnings, || answer.sm_count.to_string())
    }
}
