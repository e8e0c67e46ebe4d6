//! Telling a cached answer from a fresh one.

use super::*;

/// Whether the question reached the driver.
#[track_caller]
pub fn probes(machine: &Machine, args: &str) -> bool {
    let before = machine.calls("cuInit");
    machine.json(&format!("sm-count {args}"));
    machine.calls("cuInit") > before
}
