//! The command as a process: its streams, its signals and its parent.

use crate::support::{machine::BINARY, *};

#[test]
fn closed_streams_lead_nowhere() {
    let machine = Machine::new(H100);
    machine.shell("cuprobe sm-count --via nvcc -v <&- 2>&-").prints("132");
    for stream in 0..=2 {
        let line = format!("cuprobe emit --gpu h100-sxm -o /dev/fd/{stream} {stream}>&-; echo ok");
        machine.shell(&line).prints("ok");
    }
}

#[test]
fn a_parent_that_ignores_sigchld_still_gets_the_answer() {
    let machine = Machine::new(H100);
    for via in ["driver", "nvcc"] {
        let line = format!("env --ignore-signal=CHLD '{BINARY}' sm-count --via {via} --no-cache");
        machine.shell(&line).prints("132");
    }
}

/// The limit on CPU time is a guard: quadratic printing needs many times as much.
#[test]
fn tens_of_thousands_of_values_are_printed_in_every_form() {
    let machine = Machine::new("");
    machine.file(
        "p.cu",
        r#"#include <cuprobe.cuh>
        int main() {
            for (int i = 0; i < 40000; i++) printf("key%d=%d\n", i, i);
            cuprobe::report("apart", 1);
        }"#,
    );
    let print = |form: &str| {
        let run = machine.shell(&format!("ulimit -t 20; cuprobe run p.cu --arch 90 {form}"));
        assert_eq!(run.status, 0, "{form}: {}", run.stderr);
        run.stdout
    };
    assert!(print("").ends_with("key39999=39999\napart  1\n"));
    for form in ["--csv", "--sweep N=1"] {
        assert_eq!(print(form).matches("key").count(), 40_000);
    }
}
