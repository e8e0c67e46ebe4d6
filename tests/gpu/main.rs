//! Tests against real hardware: `cargo test --test gpu -- --ignored`.
//! They need one whole GPU, a whole toolkit, nvidia-smi and a `python3` with PyTorch, and first
//! `scripts/build-samples target/samples`.

mod devices;
mod doctor;
mod inspect;
mod kernels;
mod launch;
mod measure;
mod probes;
mod tune;
mod variants;

use serde_json::Value;
use std::{path::PathBuf, process::Command};

/// The command beside this program in a packed bundle, or else the one that Cargo built.
fn binary() -> PathBuf {
    let beside = std::env::current_exe().unwrap().with_file_name("cuprobe");
    if beside.is_file() { beside } else { env!("CARGO_BIN_EXE_cuprobe").into() }
}

fn ask_with(args: &str, vars: &[(&str, &str)]) -> Value {
    let mut command = Command::new(binary());
    let output =
        command.args(args.split(' ')).arg("--json").envs(vars.iter().copied()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn ask(args: &str) -> Value {
    let answer = ask_with(args, &[]);
    assert!(answer["error"].is_null(), "{answer}");
    answer
}

fn stdout(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
