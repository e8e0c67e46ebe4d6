//! Which waits `time_ms` and `cold_time_ms` count, on the virtual clock of `tests/sim/clock.cpp`.

use crate::support::{succeed, write};
use std::process::Command;

/// The header, with its one kernel launch as plain C++.
fn timing_code() -> String {
    include_str!("../../probes/cuprobe.cuh")
        .replace("hold<is_cold><<<blocks, hold_threads>>>", "LAUNCH(hold<is_cold>)")
}

#[test]
fn the_host_s_latency_is_left_out_and_work_that_it_waits_for_is_not() {
    let dir = tempfile::tempdir().unwrap();
    write(dir.path().join("timing.h"), timing_code());
    write(dir.path().join("clock.cpp"), include_str!("../sim/clock.cpp"));
    succeed(Command::new("g++").args(["clock.cpp", "-o", "clock"]).current_dir(dir.path()));
    let output = succeed(&mut Command::new(dir.path().join("clock")));

    // Where the host waits, it pays the model's 6 us of latency up to twice.
    let expected = [
        ("short_kernel", 2..=2),
        ("slow_host", 100..=100),
        ("synchronizes", 100..=112),
        ("synchronizes_halfway", 100..=112),
        ("other_stream", 100..=112),
    ];
    assert_eq!(output.lines().count(), expected.len(), "{output}");
    for (line, (name, microseconds)) in output.lines().zip(expected) {
        let (warm, cold) = line.strip_prefix(name).unwrap().trim().split_once(' ').unwrap();
        assert!(
            [warm, cold].iter().all(|time| microseconds.contains(&time.parse().unwrap())),
            "{output}"
        );
    }
}
