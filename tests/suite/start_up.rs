//! The command does its own start-up, and its link is tuned for that.

use crate::support::{machine::BINARY, *};
use std::{io, process::Command};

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
#[ignore = "needs Linux and its default linker; .ci/run includes it"]
fn the_command_has_its_hot_code_together_and_loads_no_unwinder() {
    let output = Command::new("readelf").args(["--sections", "--dynamic", BINARY]).output();
    let described = Run::from(output.unwrap()).stdout;
    assert!(described.contains(".text.hot") && !described.contains("libgcc_s"), "{described}");
}
