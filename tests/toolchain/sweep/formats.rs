//! Format 1 of the log and of the tuned file, which every release must read.

use super::*;
use serde_json::{Value, json};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/sweep-format-1");
/// The command that made the fixture.
const SWEEP: &str = "run probe.cu --kernel fill.cu --sweep N=1,2,3,4,400 --set ITEM=short \
    --where 'static_smem_bytes != 4096' --log log.jsonl --min cost --save tuned.json";

/// The sources are part of the fixture, since both files hold their digests.
fn with_fixture(machine: Machine) -> Machine {
    succeed(machine.command("/bin/cp").args(["-r", &format!("{FIXTURE}/."), "."]));
    machine.with_toolkit(&kit::root("13.0"))
}

#[test]
fn the_log_opens_whole_and_gives_the_same_tuned_file() {
    let machine = with_fixture(Machine::without_gpu());
    let (log, tuned) = (read(&machine, "log.jsonl"), read(&machine, "tuned.json"));
    fs::remove_file(machine.path("cwd/tuned.json")).unwrap();
    let answer = machine.run(&format!("{SWEEP} --gpu h100-sxm --json")).json();
    assert_eq!(each(&answer, "/values/cost"), json!([1, 0, null, null]), "{answer:#}");
    assert_eq!(
        each(&answer, "/error/code"),
        json!([null, null, "variant-failed", "compile-failed"])
    );
    assert_eq!(each(&answer, "/kernel/static_smem_bytes"), json!([1024, 2048, 3072, null]));
    assert_eq!((&answer["left"], &answer["runs"][1]["stderr"]), (&json!(0), &json!("at 2\n")));

    let entry = |text: &str| serde_json::from_str::<Value>(text).unwrap()["entries"][0].clone();
    assert_eq!(entry(&read(&machine, "tuned.json")), entry(&tuned));
    assert_eq!(read(&machine, "log.jsonl"), log);
}

#[test]
fn the_tuned_file_gives_its_constants_and_knows_its_source() {
    let machine = with_fixture(Machine::without_gpu());
    let run = machine.run("emit --tuned tuned.json --gpu h100-sxm --format c").quietly();
    for line in ["#define CUPROBE_TUNED_ITEM short\n", "#define CUPROBE_TUNED_N 2\n"] {
        assert!(run.stdout.contains(line), "{run:#?}");
    }
}
