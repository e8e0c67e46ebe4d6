//! A cluster of one script.

use super::*;

/// A login node with no GPU, and a launcher that runs `before` and then the job on a node with some.
pub fn cluster(before: &str) -> Machine {
    let machine = Machine::new("").recognisable();
    let body = format!("echo job >>\"$SIM_LOG\"; {before}\nSIM_GPUS='{MIXED}' exec \"$@\"");
    machine.var("CUPROBE_LAUNCHER", script(machine.path("launch"), &body))
}

pub fn only_entries_are_cached(machine: &Machine) -> bool {
    entries(machine.path("cache")) == [machine.path("cache/entries")]
}
