//! `cuprobe run`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    interrupt::Interrupt,
    options::{ARCH, COMPILE_ONLY, DEVICE_OR_ALL, LAUNCHER},
    printer::{note, print, stream_json},
    probe_args::ProbeArgs,
    progress,
    run_buffer::RunBuffer,
    search_args::SearchArgs,
    sweep_text::{SweepText, lone_run},
};
use cuprobe::{Error, RunOptions, SweepSummary, Warning};
use serde::Serialize;
use std::path::PathBuf;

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
    /// Record that run's point in this tuned file, and keep the entries of other GPUs
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compile the probe once, and this file at each point, for the probe's each_variant
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
    /// Make this instance of that file's template its kernel, such as 'gemm<BM, BN>'
    #[arg(long, value_name = "KERNEL")]
    instantiate: Vec<String>,
    /// Leave out the points that fail this, such as 'BM * BN <= 4096' or 'spill_bytes == 0'
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    conditions: Vec<String>,
    /// Take the points from this file: CSV with a header, or JSON Lines
    #[arg(long, value_name = "FILE")]
    points: Option<PathBuf>,
    /// Add each finished point to this file, and run only the points that it lacks
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Run only this share of the points, such as 2/8
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,
    #[command(flatten)]
    search: SearchArgs,
}

#[derive(Serialize)]
struct Answer<'a> {
    runs: &'a RunBuffer,
    best: Option<usize>,
    left: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
    warnings: &'a [Warning],
}

impl Runnable for RunCommand {
    const OPTIONS: &[Section] = &[
        Section::which_gpu(&[DEVICE_OR_ALL, ARCH.help(ARCH_HELP), LAUNCHER, COMPILE_ONLY]),
        Section::RECORDED,
        Section::BUILDING,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let mut text =
            SweepText::new(&self.probe.source, self.points.is_some(), options.has_all_devices());
        let (cuprobe, probe, wanted) = (options.cuprobe()?, self.probe.probe()?, self.options()?);
        let (mut buffer, mut interrupt) = (RunBuffer::new(), Interrupt::default());
        let cuprobe = interrupt.attach(cuprobe);
        let summary = cuprobe.run_each(&probe, &wanted, |finished| {
            interrupt.arm();
            buffer.add(finished.position, &finished.run)?;
            text.add_columns(&finished.run);
            if !finished.is_from_log && !text.is_lone_run() {
                note(text.brief(&finished.run));
            }
            Ok(())
        });
        progress::finish();
        let status = self.show(&buffer, &text, summary, out);
        interrupt.pass_on();
        status
    }
}

impl RunCommand {
    fn options(&self) -> Result<RunOptions, Error> {
        Ok(RunOptions {
            kernel: self.kernel.clone(),
            instantiate: self.instantiate.clone(),
            r#where: self.conditions.clone(),
            points: self.points.clone(),
            log: self.log.clone(),
            shard: self.shard.as_deref().map(str::parse).transpose()?,
            budget: self.search.budget()?,
            evaluations: self.search.evaluations,
            seed: self.search.seed,
            min: self.min.clone(),
            max: self.max.clone(),
            save: self.save.clone(),
        })
    }

    /// `lowest ms: 0.08 at BLOCK=256`.
    fn verdict(
        &self,
        buffer: &RunBuffer,
        text: &SweepText<'_>,
        best: Option<usize>,
    ) -> Result<Option<String>, Error> {
        let (Some(index), Some(name)) = (best, self.min.as_ref().or(self.max.as_ref())) else {
            return Ok(None);
        };
        let superlative = if self.min.is_some() { "lowest" } else { "highest" };
        Ok(buffer.get(index)?.map(|run| {
            format!("{superlative} {name}: {} at {}", run.values[name], text.label(&run))
        }))
    }

    /// Prints the finished runs, even if an error came after them, and gives the exit status.
    fn show(
        &self,
        buffer: &RunBuffer,
        text: &SweepText<'_>,
        summary: SweepSummary,
        out: &Printer,
    ) -> Result<u8, Error> {
        let SweepSummary { best, left, error, warnings } = summary;
        let status = match &error {
            Some(error) if buffer.len() == 0 => return Err(error.clone()),
            Some(error) => error.exit_code(),
            None => u8::from(text.has_errors),
        };
        let best = best.and_then(|position| buffer.index_of(position));
        if out.json {
            stream_json(Answer {
                runs: buffer,
                best,
                left,
                error: error.as_ref(),
                warnings: &warnings,
            })?;
            return Ok(status);
        }

        warnings.iter().for_each(note);
        let verdict = self.verdict(buffer, text, best)?;
        if self.csv {
            text.csv(buffer, &mut print)?;
        } else if let Some(first) = buffer.get(0)? {
            let shown = match text.is_lone_run() {
                true => lone_run(&first),
                false => {
                    format!("{}\n{}", text.table(buffer)?, verdict.as_deref().unwrap_or_default())
                }
            };
            if !shown.is_empty() {
                print(format!("{}\n", shown.trim_end()))?;
            }
        }
        for run in buffer.runs() {
            text.complaint(&run?).iter().for_each(note);
        }
        if self.csv {
            verdict.iter().for_each(note);
        }
        if let Some(error) = error {
            note(error);
            if left > 0 {
                note(format!("{left} points are left"));
            }
        }
        Ok(status)
    }
}
