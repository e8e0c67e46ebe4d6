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
    let saved = entry(&read(&machine, "tuned.json"));
    for (field, value) in entry(&tuned).as_object().unwrap() {
        assert_eq!(&saved[field], value, "{field}");
    }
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

#[test]
fn the_log_of_the_plain_target_resumes_on_its_gpu() {
    let machine = with_fixture(Machine::new(H100));
    // The simulated runtime comes with the toolkit, since a flag would be another setup.
    kit::clone_of(&kit::root("13.0"), &machine.path("kit"));
    fs::remove_file(machine.path("kit/lib")).unwrap();
    sim::build_runtime(&kit::root("13.0"), &machine.path("kit/lib"));
    let machine = machine.with_toolkit(&machine.path("kit"));
    let log = read(&machine, "log.jsonl");
    let more = format!("{} --json", SWEEP.replace("400", "400,5"));
    for _ in 0..2 {
        let answer = machine.run(&more).json();
        assert_eq!(each(&answer, "/values/cost"), json!([1, 0, null, null, 3]), "{answer:#}");
    }
    let now = read(&machine, "log.jsonl");
    assert_eq!(now.strip_prefix(&log).unwrap().lines().count(), 1);
    assert_eq!(machine.json("emit --tuned tuned.json")["tuned"]["params"]["N"], 2);
}

#[test]
fn counts_that_a_tool_saved_as_reals_are_read() {
    let machine = with_fixture(Machine::without_gpu());
    let sweep = format!("{SWEEP} --gpu h100-sxm --json");
    let costs = || each(&machine.run(&sweep).json(), "/values/cost");
    let before = costs();
    machine.shell(r#"sed -Ei 's/("(sm_count|ordinal|log_format|tuned_format|N)": ?[0-9]+)/\1.0/g' log.jsonl tuned.json"#);
    assert!(
        read(&machine, "log.jsonl").contains("132.0")
            && read(&machine, "tuned.json").contains("132.0")
    );
    machine.run("emit --tuned tuned.json --gpu h100-sxm --format c").quietly();
    assert_eq!(costs(), before);
}

#[test]
fn a_line_past_the_limit_is_refused_and_its_file_is_left_alone() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "int main() {}");
    for (option, name) in [("--log", "log"), ("--points", "p.jsonl"), ("--points", "p.csv")] {
        let start = if name == "p.csv" { "N\n" } else { "{\"N\": " };
        let path = machine.file(name, start.to_owned() + &"1".repeat(1 << 20));
        fs::File::options().write(true).open(&path).unwrap().set_len(8 << 30).unwrap();
        let error =
            machine.fails(&format!("run p.cu --arch 80 {option} {name}"), "limit-exceeded", 2);
        assert!(
            mentions(&error, "128 MiB") && path.metadata().unwrap().len() == 8 << 30,
            "{error}"
        );
    }
}
