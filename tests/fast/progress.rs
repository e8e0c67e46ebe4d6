//! Progress bars, on the pseudo-terminal that `script` makes and on a pipe.

use crate::support::{launcher::cluster, machine::BINARY, *};

const ERASE_LINE: &str = "\x1b[2K";

/// A machine whose launcher holds the job back until the terminal has shown `text`.
fn waiting_for(text: &str) -> Machine {
    cluster(&format!("until grep -qF '{text}' screen; do sleep 0.1; done"))
}

/// All that the command writes to a terminal.
fn on_terminal(machine: &Machine, args: &str) -> String {
    let mut script = machine.var("TERM", "xterm").command("script");
    script.args(["--quiet", "--flush", "--command", &format!("'{BINARY}' {args}"), "screen"]);
    Run::from(script.output().unwrap()).stdout
}

#[test]
fn a_terminal_gets_a_spinner_that_is_erased_before_the_answer() {
    let written = on_terminal(&waiting_for("sm-count ("), "sm-count --via driver --device 0");
    let (before, after) = written.rsplit_once(ERASE_LINE).expect(&written);
    assert!(before.contains("sm-count ("), "{written:?}");
    assert_eq!(after.trim(), "114");
}

#[test]
fn a_terminal_gets_a_bar_that_is_erased_before_the_answer() {
    let written = on_terminal(&waiting_for("] 1 of "), "doctor");
    let (before, after) = written.rsplit_once(ERASE_LINE).expect(&written);
    assert!(before.contains("checked   [=") && before.contains("] 1 of "), "{written:?}");
    assert!(after.contains("temp-dir") && !after.contains("checked   ["), "{written:?}");
}

#[test]
fn a_pipe_gets_no_bar_however_long_the_wait() {
    let machine = cluster("sleep 2").var("TERM", "xterm");
    machine.run("sm-count --via driver --device 0").prints("114").quietly();
}
