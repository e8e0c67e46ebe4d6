//! The crate without its default features.

use crate::support::*;
use std::process::Command;

#[test]
fn a_build_dependency_stays_light() {
    let args = [
        "tree",
        "--offline",
        "--no-default-features",
        "-e",
        "normal,build",
        "--prefix",
        "none",
        "--format",
        "{p}",
    ];
    let tree =
        succeed(Command::new(env!("CARGO")).args(args).current_dir(env!("CARGO_MANIFEST_DIR")));
    let crates: std::collections::BTreeSet<_> =
        tree.lines().skip(1).map(|line| line.trim_end_matches(" (*)")).collect();
    assert!((10..=30).contains(&crates.len()) && !tree.contains("clap"), "{crates:#?}");
}
