//! Logs, shards and interrupts.

use super::*;
use std::{
    os::unix::process::ExitStatusExt,
    process::{Command, Stdio},
};

#[test]
fn joined_shards_give_one_winner_and_only_finalists_run_again() {
    let machine =
        tuner(H100, &spec("errs none rounds", "1, 4", &[("MS = [1, 4]", "MS = [1, 4, 9]")]));
    for shard in 1..=3 {
        tune(&machine, &format!("--shard {shard}/3 --log {shard}.log"));
    }
    machine.shell("cat 1.log 2.log 3.log > all.log");
    let before = machine.calls("variant errs");
    let (result, _) = tune(&machine, "--log all.log");
    let best = &result["best"];
    assert!(best["params"]["MS"] == 1 && best["params"]["FAULT"] != "errs", "{result:#}");
    let errors = each(&result, "/error/code");
    assert_eq!(errors.as_array().unwrap().iter().filter(|code| *code == "wrong-result").count(), 3);
    // One launch shows how the minority differs.
    assert_eq!(
        (machine.calls("variant errs") - before, read(&machine, "all.log").lines().count()),
        (1, 9)
    );
}

#[test]
fn a_log_holds_only_for_the_same_data_and_launch_and_a_login_node_can_read_it() {
    let machine = tuner(H100, &spec("none", "2, 1", &[EXPECT]));
    tune(&machine, "--log log");
    let run = machine.without(sim::DRIVER).run("tune k.toml --log log --gpu h100-sxm --json");
    assert_eq!((&run.json()["results"][0]["best"]["ms"], run.status), (&json!(1.0), 0), "{run:#?}");
    assert!(mentions(&run.json()["warnings"], "not timed again"));

    machine.file("k.toml", spec("none", "2, 1", &[EXPECT, ("\"BLOCK\"", "\"BLOCK / 2\"")]));
    assert_eq!(each(&tune(&machine, "--log log").0, "/ms"), json!([3.0, 1.5]));
    machine.file("y1000.npy", npy("<f4", N, &8f32.to_le_bytes()));
    assert_eq!(
        each(&tune(&machine, "--log log").0, "/error/code"),
        json!(["wrong-result", "wrong-result"])
    );
}

#[test]
fn a_signal_still_gives_the_finished_runs() {
    let machine = tuner(H100, &spec("none hangs", "2, 1", &[EXPECT]));
    let tuning = machine
        .interruptible("tune k.toml --json --log log")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("a variant hangs", || machine.calls("variant hangs") > 0);
    succeed(Command::new("sh").args(["-c", &format!("kill -INT {}", tuning.id())]));
    let output = tuning.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(2));
    let result = &Run::from(output).json()["results"][0];
    assert_eq!((each(result, "/ms"), &result["left"]), (json!([2.0, 1.0]), &json!(2)));
    assert_eq!(read(&machine, "log").lines().count(), 2);
    eventually("nothing is left", || {
        machine.processes().is_empty() && entries(machine.path("tmp")).is_empty()
    });
}
