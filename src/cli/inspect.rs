//! `cuprobe inspect`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    inspect_text::describe,
    options::{DRIVER, EXCLUDE, GPUS, ONLY, REQUIRE, SNAPSHOT, STRICT, TARGETS, TIMEOUT},
};
use cuprobe::Error;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct InspectCommand {
    /// Built files, wheels, tar files, conda packages, directories, or members such as x.whl!lib/y.so
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Runnable for InspectCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[
            ONLY,
            EXCLUDE,
            REQUIRE,
            STRICT.help(
                "Also fail on a special module that does not load, or a path with no GPU code",
            ),
        ]),
        Section::which_gpu(&[
            GPUS,
            TARGETS.help(r#"Answer for GPUs of these architectures, such as "80;90;120""#),
            SNAPSHOT,
            DRIVER,
        ]),
        Section::LIVE,
        Section::which_gpu(&[TIMEOUT.help("Deadline for asking the GPUs [default: 60]")]),
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let answer = options.cuprobe()?.inspect(&self.paths)?;
        out.answer(&answer, &answer.warnings, || describe(&answer))?;
        Ok(u8::from(!answer.ok))
    }
}
