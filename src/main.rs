//! The `cuprobe` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    cuprobe::cli::main(std::env::args_os().collect()).into()
}
