//! Files for `inspect`, and reading its answers.

use super::*;
use serde_json::Value;
use std::fs;

/// A machine with no GPU, with `fill.cu` and `main.cu` in its working directory.
pub fn workshop() -> Machine {
    let machine = Machine::without_gpu();
    machine.file("fill.cu", include_str!("../samples/fill.cu"));
    machine.file("main.cu", include_str!("../samples/main.cu"));
    machine
}

#[track_caller]
pub fn sh(machine: &Machine, script: &str) {
    let run = machine.shell(&format!("set -e\n{script}"));
    assert_eq!(run.status, 0, "{run:#?}");
}

/// An nvcc command that builds for `targets`, such as `sm_80 compute_80`, and can link.
pub fn nvcc(targets: &str) -> String {
    let mut command = format!("nvcc -L'{}/lib' -Xcompiler=-fPIC", kit::ROOT.display());
    for target in targets.split_whitespace() {
        let (_, number) = target.split_once('_').unwrap();
        command += &format!(" -gencode=arch=compute_{number},code={target}");
    }
    command
}

pub const ZIP: &str = "python3 -m zipfile -c";

pub fn bytes_of(machine: &Machine, name: &str) -> Vec<u8> {
    fs::read(machine.path("cwd").join(name)).unwrap()
}

/// The answer, whatever the verdicts are.
#[track_caller]
pub fn inspect(machine: &Machine, args: &str) -> Value {
    let run = machine.run(&format!("inspect {args} --json"));
    let answer = run.json();
    assert_eq!(run.status, i32::from(answer["ok"] == false), "{run:#?}");
    answer
}

/// One text field of each item in a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or("null")).collect()
}

/// For each verdict, its code if it has one, and otherwise how it runs.
#[track_caller]
pub fn outcomes(machine: &Machine, args: &str) -> String {
    let verdicts = &inspect(machine, args)["verdicts"];
    let pairs = each(verdicts, "runs").into_iter().zip(each(verdicts, "code"));
    pairs.map(|(runs, code)| if code == "null" { runs } else { code }).collect::<Vec<_>>().join(" ")
}

pub fn ptx(version: &str, target: &str) -> String {
    format!(".version {version}\n.target {target}\n.entry k()\n{{\nret;\n}}\n")
}

pub const PTX: &str = ".version 8.0\n.target sm_80\n.entry k()\n{\nret;\n}\n";
