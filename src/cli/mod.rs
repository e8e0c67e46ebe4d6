//! The command, which the binary and the Python package share. It uses the public API alone.

mod cache;
mod commands;
mod completions;
mod devices;
mod diff;
mod doctor;
mod emit;
mod explain;
mod features;
mod get;
mod gpus;
mod kernel;
mod launch;
mod measure;
mod new;
mod occupancy;
mod options;
mod output;
mod overview;
mod probes;
mod progress;
mod render;
mod run;
mod sm_count;
mod snapshot;
mod source;
mod toolkits;

use clap::error::ContextKind;
use cuprobe::{Code, Error};
use output::Output;
use std::ffi::OsString;

/// Gives a script that asked for JSON an object even when its command line is wrong.
fn refuse(args: &[OsString], usage: &clap::Error) -> u8 {
    let json = args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json");
    if !usage.use_stderr() {
        return u8::from(usage.print().is_err());
    }
    let text = usage.to_string();
    let (cause, rest) = text.split_once("\n\n").unwrap_or((&text, ""));
    let cause =
        cause.trim_start_matches("error: ").split_whitespace().collect::<Vec<_>>().join(" ");
    let tip = rest.lines().find_map(|line| line.trim().strip_prefix("tip: "));
    // clap's advice to put any unknown option after `--` would hand it to nvcc.
    let tip = tip.filter(|tip| !tip.contains("as a value"));
    let misplaced = usage.get(ContextKind::InvalidSubcommand).zip(usage.get(ContextKind::PriorArg));
    let tip = misplaced.map(|_| "put the options after the command").or(tip);
    let error = Error::new(Code::BadParam, cause).with_fix(tip.unwrap_or("see --help"));
    Output { json, verbose: false }.fail(&error)
}

/// Runs a command line, which starts with the program's name, and gives the exit status.
pub fn main(args: Vec<OsString>) -> u8 {
    commands::run(&args).unwrap_or_else(|usage| refuse(&args, &usage))
}
