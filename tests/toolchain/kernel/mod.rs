//! `kernel`, on what the toolkit under test builds.

mod built;
mod expressions;
mod gate;
mod instances;
mod projects;
mod real_code;
mod shared;
mod sources;
mod specific;
mod text;

use crate::support::*;
use serde_json::{Value, json};

const KERNELS: &str = r#"
namespace ns {
template <int N> __global__ void __launch_bounds__(128) tiled(float *p) {
    __shared__ float s[N];
    s[threadIdx.x] = *p;
    asm volatile("bar.sync 7;" ::: "memory");
    *p = s[5];
}
template __global__ void tiled<1000>(float *);
}
static __global__ void indexed(float *p, int n) {
    float a[50];
#pragma unroll 1
    for (int i = 0; i < n; i++) a[i] = p[i];
    *p = a[(int)p[1]];
}
void use() { indexed<<<1, 1>>>(0, 0); }
extern "C" __global__ void __launch_bounds__(1024, 2) crowded(float *p, int n) {
    float a[64];
    for (int i = 0; i < 64; i++) a[i] = p[i * n];
    for (int round = 0; round < n; round++)
#pragma unroll
        for (int i = 0; i < 64; i++) a[i] = a[i] * a[(i + 1) % 64] + 1;
    for (int i = 0; i < 64; i++) p[i * n] = a[i];
}
"#;

fn named<'a>(answer: &'a Value, name: &str) -> &'a Value {
    let mut results = answer["results"].as_array().unwrap().iter();
    results.find(|one| one["kernel"] == name).unwrap_or_else(|| panic!("{answer:#}"))
}

fn fields(result: &Value, names: &str) -> Value {
    names.split(' ').map(|name| result[name].clone()).collect()
}

/// Those fields of each item in a list.
fn table(list: &Value, names: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| fields(item, names)).collect()
}

fn warns(answer: &Value, code: &str) -> bool {
    answer["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}

/// How often a run with `-v` compiled a source for its kernels.
fn compiles(run: &Run) -> usize {
    run.stderr
        .lines()
        .filter(|line| is_compile(line) && line.contains("/probe.cu ") && line.contains(" --keep "))
        .count()
}

#[track_caller]
fn sh(machine: &Machine, script: &str) {
    let run = machine.shell(&format!("set -e\n{script}"));
    assert_eq!(run.status, 0, "{run:#?}");
}

/// The answer of a command that exits with 1.
#[track_caller]
fn failing(machine: &Machine, args: &str) -> Value {
    let run = machine.run(&format!("{args} --json"));
    assert_eq!(run.status, 1, "{run:#?}");
    run.json()
}
