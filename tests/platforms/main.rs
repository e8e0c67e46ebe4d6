//! Tests that need more than pip can install: conda's toolkits, root, Slurm, qemu, Wine or a built
//! release. `cargo test` leaves this target out, and `.ci/release` sets up what it needs.

#![allow(clippy::disallowed_methods, reason = "the tests read their settings from variables")]

#[path = "../support/mod.rs"]
mod support;

mod aarch64;
mod conda;
mod downloads;
mod mounts;
mod pid_1;
mod release;
mod shells;
mod slurm;
mod users;
mod windows;
mod wine;

use crate::support::*;
use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// Whether a `Machine` starts with a toolkit, and a test may install one.
const HAS_TOOLKIT: bool = true;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A command in the project's directory, with a Rust that builds for the other platforms.
fn cross(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(PROJECT).env("RUSTC", kit::install("rust-cross").join("bin/rustc"));
    command
}

/// What `scripts/release` makes of the present sources, unless a variable names its directory.
static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(dir) = std::env::var_os("CUPROBE_TEST_RELEASE") {
        return dir.into();
    }
    let mut release = cross(format!("{PROJECT}/scripts/unoptimized"));
    let printed = succeed(release.args(["scripts/release", "target/test-dist"]));
    printed.lines().last().unwrap().into()
});

/// The file of the release whose name continues so after the version.
fn released(rest: &str) -> PathBuf {
    RELEASE.join(format!("cuprobe-{}{rest}", env!("CARGO_PKG_VERSION")))
}

/// Unpacks the archive of the command for `arch`, and gives its directory.
fn unpacked(machine: &Machine, arch: &str) -> PathBuf {
    let archive = released(&format!("-{arch}-linux.tar.gz"));
    succeed(Command::new("tar").arg("-xzf").arg(&archive).current_dir(machine.path("home")));
    machine.path("home").join(archive.with_extension("").file_stem().unwrap())
}
