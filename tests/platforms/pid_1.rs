//! The command as the first process of a container.

use crate::support::{machine::BINARY, *};
use rustix::process::{Pid, Signal, kill_process};
use std::{fs, process::Child};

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
