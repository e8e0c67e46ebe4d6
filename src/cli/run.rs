//! `cuprobe run`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    options::{ARCH, DEVICE_OR_ALL, LAUNCHER},
    printer::note,
    probe_args::ProbeArgs,
    sweep_text::{SweepText, lone_run},
};
use cuprobe::{Error, Run, Sweep};
use serde_json::json;

const ARCH_HELP: &str =
    "Build for this target [default: the GPU's]; with it, a host-only probe needs no GPU";

#[derive(clap::Args)]
pub(super) struct RunCommand {
    #[command(flatten)]
    probe: ProbeArgs,
    /// Print the runs as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Point out the run with the lowest value of this name
    #[arg(long, value_name = "NAME", conflicts_with = "max")]
    min: Option<String>,
    /// Point out the run with the highest value of this name
    #[arg(long, value_name = "NAME")]
    max: Option<String>,
}

impl Runnable for RunCommand {
    const OPTIONS: &[Section] = &[
        Section::which_gpu(&[DEVICE_OR_ALL, ARCH.help(ARCH_HELP), LAUNCHER]),
        Section::RECORDED,
        Section::BUILDING,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let all_devices = options.has_all_devices();
        let sweep = options.cuprobe()?.run(&self.probe.probe()?)?;
        let text = SweepText { runs: &sweep.runs, source: &self.probe.source, all_devices };
        let has_failed = sweep.runs.iter().any(|run| run.error.is_some());

        let mut body = json!(sweep);
        body["best"] = json!(null);
        let mut verdict = None;
        // A mistyped name is an error, but loses none of the runs.
        let mut unknown_name = None;
        match self.best(&sweep) {
            Ok(Some(BestRun { run, superlative, name })) => {
                body["best"] = json!(sweep.runs.iter().position(|other| std::ptr::eq(other, run)));
                verdict = Some(format!(
                    "{superlative} {name}: {} at {}",
                    run.values[name],
                    text.label(run)
                ));
            }
            Err(error) if !has_failed => {
                body["error"] = json!(error);
                unknown_name = Some(error);
            }
            _ => {}
        }

        out.answer(body, &sweep.warnings, || {
            if self.csv {
                text.csv()
            } else if text.is_lone_run() {
                lone_run(&sweep.runs[0])
            } else {
                format!("{}\n{}", text.table(), verdict.as_deref().unwrap_or_default())
            }
        })?;
        for complaint in sweep.runs.iter().filter_map(|run| text.complaint(run)) {
            out.remark(complaint);
        }
        if self.csv
            && let Some(verdict) = verdict
        {
            note(verdict);
        }
        if let Some(error) = unknown_name {
            out.remark(&error);
            return Ok(error.exit_code());
        }
        Ok(u8::from(has_failed))
    }
}

/// The run that `--min` or `--max` points out.
struct BestRun<'a> {
    run: &'a Run,
    superlative: &'static str,
    name: &'a str,
}

impl RunCommand {
    fn best<'a>(&'a self, sweep: &'a Sweep) -> Result<Option<BestRun<'a>>, Error> {
        if let Some(name) = &self.min {
            return Ok(Some(BestRun { run: sweep.min(name)?, superlative: "lowest", name }));
        }
        if let Some(name) = &self.max {
            return Ok(Some(BestRun { run: sweep.max(name)?, superlative: "highest", name }));
        }
        Ok(None)
    }
}
