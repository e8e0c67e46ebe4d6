//! `cuprobe tune`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    interrupt::Interrupt,
    options::{ARCH, COMPILE_ONLY, DEVICE_OR_ALL, LAUNCHER},
    printer::note,
    progress,
    search_args::SearchArgs,
    tune_text,
};
use cuprobe::{Error, TuneOptions, TuneSpec};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct TuneCommand {
    /// The kernel, its arguments and its space; `cuprobe new x.toml` writes one
    #[arg(value_name = "SPEC.toml", required_unless_present = "replay")]
    spec: Option<PathBuf>,
    /// In place of a spec and a GPU, take the points and their times from a file of --csv
    #[arg(long, value_name = "FILE.csv", conflicts_with = "spec")]
    replay: Option<PathBuf>,
    /// Record each winner in this tuned file, and start the search from what it holds
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Write a report to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print every run as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Add each finished point to this file, and run only the points that it lacks
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Run only this share of the points, such as 2/8
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,
    #[command(flatten)]
    search: SearchArgs,
}

impl Runnable for TuneCommand {
    const OPTIONS: &[Section] = &[
        Section::which_gpu(&[
            DEVICE_OR_ALL,
            ARCH.help("Build for this target [default: the GPU's]"),
            LAUNCHER,
            COMPILE_ONLY.help(
                "Only compile and filter the variants; with --gpu or --arch, it needs no GPU",
            ),
        ]),
        Section::RECORDED,
        Section::BUILDING,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let wanted = self.options()?;
        if let Some(file) = &self.replay {
            return self.show(&options.cuprobe()?.replay(file, &wanted)?, out);
        }
        let spec = TuneSpec::read(self.spec.clone().unwrap_or_default())?;
        let mut interrupt = Interrupt::default();
        let cuprobe = interrupt.attach(options.cuprobe()?);
        let tuning = cuprobe.tune_each(&spec, &wanted, |_| interrupt.arm());
        progress::finish();
        let status = self.show(&tuning, out);
        interrupt.pass_on();
        status
    }
}

impl TuneCommand {
    fn options(&self) -> Result<TuneOptions, Error> {
        Ok(TuneOptions {
            log: self.log.clone(),
            shard: self.shard.as_deref().map(str::parse).transpose()?,
            budget: self.search.budget()?,
            evaluations: self.search.evaluations,
            seed: self.search.seed,
            save: self.save.clone(),
            html: self.html.clone(),
        })
    }

    /// Prints the finished runs, even if an error came after them, and gives the exit status.
    fn show(&self, tuning: &cuprobe::Tuning, out: &Printer) -> Result<u8, Error> {
        if let Some(error) = tuning.error.as_ref().filter(|_| tuning.results.is_empty()) {
            return Err(error.clone());
        }
        out.answer(tuning, &tuning.warnings, || match self.csv {
            true => tune_text::csv(tuning),
            false => tune_text::tables(tuning),
        })?;
        if !out.json {
            if self.csv {
                tuning.results.iter().filter_map(tune_text::verdict).for_each(note);
            }
            tune_text::complaints(tuning).iter().for_each(note);
        }
        Ok(tuning.error.as_ref().map_or(u8::from(!tuning.passes()), Error::exit_code))
    }
}
