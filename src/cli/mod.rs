//! The command, which the binary and the Python package share.
//!
//! `commands` lists the commands and parses a command line. Each command has a file, with its own
//! options and its text. Options that several share are in `options`.

mod cache;
mod commands;
mod completions;
mod devices;
mod diff;
mod doctor;
pub mod emit;
mod explain;
mod features;
mod format;
mod get;
mod gpus;
mod inspect;
mod inspect_text;
mod interrupt;
mod kernel;
mod kernel_text;
mod launch;
mod measure;
mod new;
mod occupancy;
pub mod options;
mod overview;
mod printer;
mod probe_args;
mod probes;
mod progress;
mod render;
mod run;
mod run_buffer;
mod search_args;
#[cfg(unix)]
mod signals;
mod sm_count;
mod snapshot;
mod sweep_text;
mod toolkits;
mod tune;
mod tune_text;

use clap::error::ContextKind;
use cuprobe::{Cancel, Code, Cuprobe, Error};
use options::{given::GivenOptions, sections::Section};
use printer::Printer;
use std::ffi::OsString;

/// A command. The fields of the type are the options that it alone has.
trait Runnable: clap::Args {
    /// The shared options that it takes.
    const OPTIONS: &[Section] = &[];

    /// Prints the answer, and gives the exit status.
    fn run(&self, options: GivenOptions<'_>, out: &Printer) -> Result<u8, Error>;
}

/// Runs a command line, which starts with the program's name, and gives the exit status.
///
/// Unlike the library, it installs signal handlers, and they stay.
pub fn main(args: Vec<OsString>) -> u8 {
    let cancel = Cancel::new();
    let cuprobe = Cuprobe::new().cancel_with(&cancel);
    let command =
        || commands::run(&args, cuprobe).unwrap_or_else(|usage| report_usage(&args, &usage));
    #[cfg(unix)]
    let command = || signals::supervise(&cancel, command);
    command()
}

/// Prints the help that was asked for, or what is wrong with the command line.
fn report_usage(args: &[OsString], usage: &clap::Error) -> u8 {
    if !usage.use_stderr() {
        return u8::from(usage.print().is_err());
    }
    // A script that asked for JSON gets an object even now.
    let json = args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json");
    Printer { json }.fail(&usage_error(usage))
}

fn usage_error(usage: &clap::Error) -> Error {
    let text = usage.to_string();
    let (cause, rest) = text.split_once("\n\n").unwrap_or((&text, ""));
    let cause = format::joined(cause.trim_start_matches("error: ").split_whitespace(), " ");
    let error = Error::new(Code::BadParam, cause);

    let has = |context| usage.get(context).is_some();
    if has(ContextKind::InvalidSubcommand) && has(ContextKind::PriorArg) {
        return error.with_fix("put the options after the command");
    }
    match rest.lines().find_map(|line| line.trim().strip_prefix("tip: ")) {
        // clap's advice to put any unknown option after `--` would hand it to nvcc.
        Some(tip) if !tip.contains("as a value") => error.with_fix(tip),
        _ => error.with_fix("see --help"),
    }
}
