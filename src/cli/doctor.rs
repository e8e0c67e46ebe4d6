//! `cuprobe doctor`.

use super::{
    GivenOptions, Printer, Runnable, Section,
    format::joined,
    options::{COMPILE_ONLY, DEVICE, DRIVER, LAUNCHER, STRICT, TARGETS},
};
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use cuprobe::{Check, DoctorOptions, Error, Report, Status, Warning};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct DoctorCommand {
    /// Also build these files of yours together, and find the cause if that fails
    #[arg(value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// Your build's flags for them: nvcc's, or the host compiler's for C and C++ alone
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
    /// Also build as these would: pytorch, cmake, cargo, driver-api, shared-runtime, or a library
    /// such as cublas. `python` checks the installed CUDA packages, and alone needs no nvcc
    #[arg(long = "for", value_name = "LIST", value_delimiter = ',')]
    consumers: Vec<String>,
    /// Check the packages of this interpreter or environment [default: the python3 on PATH]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Print a page for a bug report, without names or identifiers
    #[arg(long, conflicts_with = "json", display_order = 25)]
    markdown: bool,
}

impl Runnable for DoctorCommand {
    const OPTIONS: &[Section] = &[
        Section::general(&[
            COMPILE_ONLY.help("Leave out the checks that need a GPU, as in an image build"),
            STRICT,
            TARGETS.help(
                r#"Check these targets, such as "80;90a;12.0+PTX" [default: those of the GPUs]"#,
            ),
            DEVICE.help("Check this GPU alone"),
            DRIVER,
            LAUNCHER,
        ]),
        Section::RECORDED,
        Section::TOOLS,
    ];

    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error> {
        let mut asked = self.consumers.iter().fold(DoctorOptions::new(), DoctorOptions::consumer);
        asked = self.flags.iter().fold(asked, DoctorOptions::flag);
        asked = self.sources.iter().fold(asked, DoctorOptions::source);
        asked = self.python.iter().fold(asked, DoctorOptions::python);
        let report = options.cuprobe()?.doctor_with(&asked)?;
        out.answer(&report, &[], || {
            if self.markdown { report.to_markdown() } else { describe(&report) }
        })?;
        Ok(u8::from(!report.ok))
    }
}

fn describe(report: &Report) -> String {
    let colour = AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
    let checks = joined(report.checks.iter().map(|check| describe_check(check, colour)), "\n");
    let notes = joined(report.notes.iter().map(describe_note), "\n");
    let parts = [checks, notes, joined(&report.devices, "\n"), summary(report)];
    joined(parts.iter().filter(|part| !part.is_empty()), "\n\n")
}

fn style_of(status: Status) -> Style {
    match status {
        Status::Pass => AnsiColor::Green.on_default(),
        Status::Warn => AnsiColor::Yellow.on_default().bold(),
        Status::Fail => AnsiColor::Red.on_default().bold(),
        _ => Style::new().dimmed(),
    }
}

fn describe_check(check: &Check, colour: bool) -> String {
    let Check { id, status, message, .. } = check;
    let style = if colour { style_of(*status) } else { Style::new() };
    let code = check.code.map(|code| format!("[{code}] ")).unwrap_or_default();
    let mut text = format!("{style}{status}{style:#}  {id:<19}{code}{message}");
    for (label, detail) in
        [("seen:", &check.evidence), ("tried:", &check.tried), ("fix:", &check.fix)]
    {
        if let Some(detail) = detail {
            text += &format!("\n      {label:<8}{}", detail.replace('\n', "\n              "));
        }
    }
    text
}

fn describe_note(note: &Warning) -> String {
    let fix = note.fix.as_ref().map(|fix| format!("\n      {:<8}{fix}", "fix:"));
    format!("note  [{}] {}{}", note.code, note.message, fix.unwrap_or_default())
}

fn summary(report: &Report) -> String {
    let mut counts = Vec::new();
    for (status, verb) in [
        (Status::Pass, "passed"),
        (Status::Warn, "warned"),
        (Status::Fail, "failed"),
        (Status::Skip, "skipped"),
    ] {
        let count = report.checks.iter().filter(|check| check.status == status).count();
        if count > 0 {
            counts.push(format!("{count} {verb}"));
        }
    }
    let verdict = if report.ok { "OK" } else { "Not OK" };
    format!("{verdict}: {}", counts.join(", "))
}
