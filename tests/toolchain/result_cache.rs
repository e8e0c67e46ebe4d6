//! Cached answers of a compiled probe.

use crate::support::{result_cache::*, *};

#[test]
fn a_cached_answer_starts_no_process() {
    let machine = Machine::new(H100).recognisable();
    machine.run("sm-count --arch 90a").prints("132");
    let run = machine.run("sm-count --arch 90a -v").prints("132");
    assert!(run.stderr.lines().all(|line| line.starts_with("# cached")), "{run:?}");
    assert_eq!(machine.calls("cuInit"), 1);
    assert!(probes(&machine, "--arch 90a --refresh") && probes(&machine, "--arch 90a --no-cache"));
}

#[test]
fn another_program_misses_the_cache() {
    let machine = Machine::new(H100).recognisable();
    let seen = ["", "--via driver", "--arch 90a", "--device 0"].map(|args| probes(&machine, args));
    assert_eq!(seen, [true, true, true, false]);
    assert!(probes(&machine.var("NVCC_APPEND_FLAGS", "-DX"), ""));
    let other = machine.var("CUPROBE_NVCC", kit::clone_of(&kit::ROOT, &machine.path("other")));
    assert_eq!([probes(&other, ""), probes(&other, "")], [true, false]);
    kit::replace(&machine.path("other/bin/nvcc"));
    assert!(probes(&other, ""));
}

#[test]
fn failures_are_not_cached_and_outdate_what_was() {
    let machine = Machine::new(H100).recognisable();
    let broken = machine.var("SIM_FAULTS", "cuInit=999");
    broken.fails("sm-count", "driver-unusable", 4);
    machine.run("sm-count").prints("132");
    broken.fails("sm-count --refresh", "driver-unusable", 4);
    broken.fails("sm-count", "driver-unusable", 4);
}
