//! However a question ends, it leaves no process and no temporary file.

use crate::support::{children::*, *};
use cuprobe::{Cancel, Code};
use std::{
    fs::{self},
    time::Duration,
};

#[test]
fn a_fork_that_keeps_the_pipe_open_is_stopped() {
    let machine = Machine::new(H100).var("SIM_FAULTS", "cuInit=fork");
    machine.run("sm-count --via driver --timeout 20").prints("132");
    eventually("a clean machine", || machine.is_clean());
}

#[test]
fn the_cancel_hook_stops_a_question() {
    let (machine, cancel) = (wedged_driver(), Cancel::new());
    let probe = machine.library().cancel_with(&cancel);
    let question = std::thread::spawn(move || probe.sm_count());
    eventually("the hang", || machine.calls("cuInit") > 0);
    cancel.cancel();
    assert_eq!(question.join().unwrap().unwrap_err().code(), Code::Cancelled);
    eventually("a clean machine", || machine.is_clean());
}

#[test]
fn time_spent_suspended_does_not_count_against_a_deadline() {
    let machine = Machine::new(H100);
    script(machine.path("cwd/launch"), &format!("{}\nexec \"$@\"", pause(&machine)));
    let caller = start(&machine, "sm-count --via driver --launcher ./launch --timeout 3");
    eventually("the probe begins", || machine.path("begun").exists());
    signal(&caller, "STOP");
    std::thread::sleep(Duration::from_secs(4));
    signal(&caller, "CONT");
    fs::write(machine.path("go"), "").unwrap();
    Run::from(caller.wait_with_output().unwrap()).prints("132");
}
