//! The command as a process: its streams, its signals and its parent.

use crate::support::{machine::BINARY, *};
use rustix::process::{Pid, Signal, kill_process};
use std::{fs, io, process::Child};

#[test]
fn a_reader_that_has_gone_is_no_failure() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let run: Run = Machine::new("").cuprobe("gpus").stdout(writer).output().unwrap().into();
    assert_eq!(run.quietly().status, 0);
}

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
fn children_still_die_of_a_broken_pipe() {
    let machine = Machine::new(H100);
    script(machine.path("cwd/launch"), r#"sh -c 'kill -PIPE $$' || exec "$@""#);
    machine.run("sm-count --via driver --launcher ./launch").prints("132");
}

#[test]
fn a_parent_that_ignores_sigchld_still_gets_the_answer() {
    let machine = Machine::new(H100);
    for via in ["driver", "nvcc"] {
        let line = format!("env --ignore-signal=CHLD '{BINARY}' sm-count --via {via} --no-cache");
        machine.shell(&line).prints("132");
    }
}

/// Starts the command as PID 1. Gives `unshare`, which passes on its status, and its outer id.
fn as_pid_1(machine: &Machine, signals: &str, args: &str) -> (Child, Pid) {
    let mut command = machine.command("/usr/bin/unshare");
    command.args(["-rpf", "--kill-child", "env", signals, BINARY]).args(args.split(' '));
    let unshare = command.spawn().unwrap();
    let children = format!("/proc/{0}/task/{0}/children", unshare.id());
    let child = || fs::read_to_string(&children).unwrap().trim().parse().ok();
    eventually("the fork", || child().is_some());
    (unshare, Pid::from_raw(child().unwrap()).unwrap())
}

#[test]
#[ignore = "needs namespaces; .ci/run includes it"]
fn as_pid_1_a_signal_ends_the_command_and_leaves_nothing_behind() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT] {
        let machine = Machine::new(H100).var("SIM_FAULTS", "cuInit=hang");
        let (mut unshare, pid) = as_pid_1(&machine, "--default-signal", "sm-count --via driver");
        eventually("the hang", || machine.calls("cuInit") > 0);
        kill_process(pid, signal).unwrap();
        assert_eq!(unshare.wait().unwrap().code(), Some(128 + signal.as_raw()));
        assert!(machine.is_clean());
    }
}

#[test]
#[ignore = "needs namespaces; .ci/run includes it"]
fn as_pid_1_a_blocked_read_ends_too_and_nohup_holds() {
    let machine = Machine::new("");
    machine.shell("mkfifo pipe");
    let (mut unshare, pid) = as_pid_1(&machine, "--ignore-signal=HUP", "devices --snapshot pipe");
    // This returns once the command has opened the other end.
    let _writer = fs::File::create(machine.path("cwd/pipe")).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    kill_process(pid, Signal::TERM).unwrap();
    eventually("the end", || unshare.try_wait().unwrap().is_some());
    assert_eq!(unshare.wait().unwrap().code(), Some(143));
    assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 1, 1);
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
