//! `tune`, against the driver that `tests/sim/tuner.cpp` simulates.

mod checks;
mod dispatch;
mod launches;
mod logs;
mod search;
mod specs;

use crate::support::{sweep::read, *};
use serde_json::{Value, json};

const N: usize = 1000;
const SPEC: &str = r#"source = "saxpy.cu"
kernel = "saxpy"
block = "BLOCK"
grid = "ceil_div(n, BLOCK)"
sizes = [{ n = 1000 }]
args = [
  { type = "float", len = "n", fill = 1 },
  { type = "float", len = "n", fill = 3 },
  { value = 2 },
  { value = "n" },
]
"#;

/// A `.npy` file of version 1, as NumPy writes it.
fn npy(descr: &str, count: usize, element: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({count},), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), &element.repeat(count)]
        .concat()
}

/// A spec with these faults and times. Each of `changes` replaces a text in it.
fn spec(faults: &str, times: &str, changes: &[(&str, &str)]) -> String {
    let faults = Vec::from_iter(faults.split(' '));
    let spec = format!("{SPEC}[space]\nFAULT = {faults:?}\nMS = [{times}]\nBLOCK = [128]\n");
    changes.iter().fold(spec, |spec, (old, new)| {
        assert!(spec.contains(old), "{old}");
        spec.replacen(old, new, 1)
    })
}

const EXPECT: (&str, &str) = ("fill = 1", "fill = 1, expect = \"y{n}.npy\"");

/// Has a key start a line of its own, before the space.
fn with_key(line: &str) -> (&'static str, &'static str) {
    ("[space]", format!("{line}\n[space]").leak())
}

fn tuner(gpus: &str, spec: &str) -> Machine {
    let machine = Machine::new(gpus).prepend("LD_LIBRARY_PATH", &*sim::TUNER);
    machine.file("saxpy.cu", include_str!("../../sim/saxpy.cu"));
    machine.file("y1000.npy", npy("<f4", N, &7f32.to_le_bytes()));
    machine.file("k.toml", spec);
    machine
}

/// The first result, and the exit status.
fn tune(machine: &Machine, options: &str) -> (Value, i32) {
    let run = machine.run(&format!("tune k.toml --json {options}"));
    let result = run.json()["results"][0].clone();
    assert!(result.is_object(), "{run:#?}");
    (result, run.status)
}

fn message(result: &Value, run: usize) -> &str {
    result["runs"][run]["error"]["message"].as_str().unwrap_or_else(|| panic!("{result:#}"))
}
