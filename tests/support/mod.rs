//! A simulated machine for each test, and the helpers that several test targets share.

#![allow(dead_code, reason = "each target uses a part")]

pub mod build_script;
pub mod builds;
pub mod children;
pub mod devices;
pub mod doctor;
pub mod explain;
pub mod inspect;
pub mod install;
pub mod kit;
pub mod launcher;
pub mod machine;
pub mod output_files;
pub mod resources;
pub mod result_cache;
pub mod sim;
pub mod sweep;

#[allow(unused_imports, reason = "each target uses a part")]
pub use machine::{Machine, Run, is_compile, mentions, uuid};
use serde_json::{Value, json};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

pub const H100: &str = "NVIDIA H100 80GB HBM3,cc=90,sms=132,cores=16896";
/// CUDA's order is the reverse of the bus's, and so of NVML's.
pub const MIXED: &str = "NVIDIA H100 PCIe,cc=90,sms=114,cores=14592,bus=59;\
    NVIDIA RTX A4000,cc=86,sms=48,cores=6144,bus=32,memory=16000000000;\
    NVIDIA GeForce RTX 5090,cc=120,sms=170,cores=21760,bus=7,memory=33000000000";

pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = path.as_ref();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
    path.to_owned()
}

pub fn script(path: impl AsRef<Path>, body: &str) -> PathBuf {
    let path = write(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

pub fn link(target: impl AsRef<Path>, link: impl AsRef<Path>) -> PathBuf {
    fs::create_dir_all(link.as_ref().parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(target, &link).unwrap();
    link.as_ref().to_owned()
}

pub fn entries(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// Runs a helper that must succeed, and gives its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Waits for a condition. The limit is generous: it guards against hangs and measures nothing.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(30), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// What each run of a sweep's answer has at `pointer`.
pub fn each(answer: &Value, pointer: &str) -> Value {
    answer["runs"].as_array().unwrap().iter().map(|run| json!(run.pointer(pointer))).collect()
}
