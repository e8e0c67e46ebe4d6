//! Finished runs are kept, whatever ends the sweep.

use super::*;
use serde_json::json;
use std::{
    fs::File,
    os::unix::process::ExitStatusExt,
    process::{Command, Stdio},
};

#[test]
fn a_signal_still_gives_the_finished_rows_in_every_format() {
    let machine = tuner(H100).var("FAULT_3", "hangs");
    for (format, signal) in [("", 2), ("--csv", 15), ("--json", 2)] {
        let mut command = machine.interruptible(&format!("{SWEEP} --sweep N=1,2,3,4 {format}"));
        command.stdout(Stdio::piped()).stderr(File::create(machine.path("cwd/rows")).unwrap());
        let sweep = command.spawn().unwrap();
        eventually("rows appear as they finish", || read(&machine, "rows").contains("N=2: cost=0"));
        succeed(Command::new("sh").args(["-c", &format!("kill -{signal} {}", sweep.id())]));
        let output = sweep.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));

        let run = Run::from(output);
        if format == "--json" {
            assert_eq!(each(&run.json(), "/values/cost"), json!([1, 0]));
            assert_eq!(run.json()["left"], 2);
        } else {
            assert_eq!(Vec::from_iter(run.stdout.lines().map(|line| &line[..1])), ["N", "1", "2"]);
            assert!(read(&machine, "rows").contains("2 points are left"));
        }
        eventually("nothing is left", || {
            machine.processes().is_empty() && entries(machine.path("tmp")).is_empty()
        });
    }
}

#[test]
fn a_later_error_still_gives_the_rows() {
    let machine = tuner(H100);
    let run = machine.run(&format!("{SWEEP} --sweep N=1,2 --min coast --json"));
    let answer = run.json();
    assert_eq!((run.status, each(&answer, "/values/cost")), (2, json!([1, 0])));
    assert!(mentions(&answer["error"], "cost"));
}

#[test]
#[ignore = "is slow; .ci/release runs it"]
fn what_the_points_print_is_not_kept_in_memory() {
    let values = Vec::from_iter((1..=40).map(|n| n.to_string()));
    let mut machine = tuner(H100);
    for n in &values {
        machine = machine.var(&format!("FAULT_{n}"), "talks");
    }
    // The last variant reads the peak of the command, which is the probe's parent.
    let peak = machine.path("cwd/peak");
    let edit =
        format!("grep VmHWM /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/status >'{}'", peak.display());
    let machine = machine.var("FAULT_41", "edits").var("EDIT", edit);
    machine.shell(&format!("cuprobe {SWEEP} --sweep N={},41 --csv >rows", values.join(",")));
    assert_eq!(read(&machine, "rows").lines().count(), 42);
    let kib: u64 = read(&machine, "peak").split_whitespace().nth(1).unwrap().parse().unwrap();
    // The points printed 160 MB.
    assert!((5_000..100_000).contains(&kib), "{kib} KiB");
}
