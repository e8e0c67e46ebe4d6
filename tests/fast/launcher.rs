//! Launchers, played by a script.

use crate::support::{launcher::*, *};

#[test]
fn the_words_are_split_as_a_shell_would_and_never_expanded() {
    let machine = cluster("printf '%s|' \"$1\" \"$2\" \"$3\" >words; shift 3");
    let words = "../launch 'a b' $(touch\\ hit) \\;*";
    assert_eq!(machine.library().launcher("'open").sm_count().unwrap_err().exit_code(), 2);
    machine
        .run(&format!("sm-count --device 0 --launcher {}", shlex::try_quote(words).unwrap()))
        .prints("114");
    assert_eq!(std::fs::read_to_string(machine.path("cwd/words")).unwrap(), "a b|$(touch hit)|;*|");
    assert_eq!(entries(machine.path("cwd")).len(), 1);
}

#[test]
fn a_launcher_s_own_faults_are_told_apart() {
    cluster("").fails("sm-count --launcher no-such-launcher", "launcher-failed", 1);
    let error =
        cluster("echo invalid partition >&2; exit 1").fails("sm-count", "launcher-failed", 1);
    assert!(mentions(&error["evidence"], "invalid partition"));
    cluster("echo Submitted batch job 7; exit").fails("sm-count", "launcher-failed", 1);
    cluster("\"$@\"").fails("sm-count", "bad-output", 1);
    let error = cluster("rm \"$1\"").fails("sm-count", "cache-not-shared", 1);
    assert!(mentions(&error["message"], "/cache"));
    cluster("export CUDA_VISIBLE_DEVICES=").fails("sm-count", "devices-hidden", 4);
}

#[test]
fn a_deadline_or_a_kill_lets_the_launcher_cancel_its_job() {
    let waits = "trap 'echo cancelled >>\"$SIM_LOG\"; exit 1' TERM; echo queued >>\"$SIM_LOG\"; sleep 60 & wait";
    let machine = cluster(waits);
    machine.fails("sm-count --via driver --timeout 2", "timeout", 1);
    let mut caller = machine.cuprobe("sm-count --via driver").spawn().unwrap();
    eventually("the second job", || machine.calls("queued") == 2);
    caller.kill().and_then(|()| caller.wait()).unwrap();
    eventually("both cancelled", || {
        machine.calls("cancelled") == 2 && only_entries_are_cached(&machine)
    });
}
