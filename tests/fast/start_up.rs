//! The command as a process: its streams, its signals and its parent.

use crate::support::*;
use std::io;

#[test]
fn a_reader_that_has_gone_is_no_failure() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let run: Run = Machine::new("").cuprobe("gpus").stdout(writer).output().unwrap().into();
    assert_eq!(run.quietly().status, 0);
}

#[test]
fn children_still_die_of_a_broken_pipe() {
    let machine = Machine::new(H100);
    script(machine.path("cwd/launch"), r#"sh -c 'kill -PIPE $$' || exec "$@""#);
    machine.run("sm-count --via driver --launcher ./launch").prints("132");
}
