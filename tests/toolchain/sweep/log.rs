//! `--log`: what is resumed, and what is refused.

use super::*;
use serde_json::json;
use std::process::Stdio;

const LOGGED: &str = "run probe.cu --kernel fill.cu --sweep N=1,2,3,4 --log log";

#[test]
fn after_a_kill_or_a_cut_only_the_missing_points_run() {
    let machine = tuner(H100);
    let mut killed =
        machine.var("FAULT_3", "hangs").cuprobe(LOGGED).stderr(Stdio::null()).spawn().unwrap();
    eventually("two lines", || read(&machine, "log").matches('\n').count() == 2);
    eventually("the third variant", || machine.calls("variant started") == 3);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    let whole = machine.json(LOGGED);
    assert_eq!(each(&whole, "/values/cost"), json!([1, 0, 1, 2]));
    assert_eq!(machine.calls("variant started"), 5);

    let log = read(&machine, "log");
    let last_line = log.trim_end().rfind('\n').unwrap() + 1;
    for length in [last_line + 1, last_line + 20, log.len() - 2] {
        machine.file("log", &log[..length]);
        let before = machine.calls("variant started");
        assert_eq!([machine.json(LOGGED), machine.json(LOGGED)], [whole.clone(), whole.clone()]);
        assert_eq!(machine.calls("variant started"), before + 1);
    }
}

#[test]
fn joined_logs_resume_as_one_even_with_no_gpu() {
    let machine = tuner(H100);
    for shard in 1..=2 {
        machine.json(&format!("{LOGGED}{shard} --shard {shard}/2"));
    }
    // The first was killed in the middle of a line.
    let (first, second) = (read(&machine, "log1"), read(&machine, "log2"));
    machine.file("log", format!("{second}{}{first}", &first[..50]).replace('\n', "\r\n"));
    let login_node = machine.without(sim::DRIVER);
    for answer in [machine.json(LOGGED), login_node.json(&format!("{LOGGED} --gpu h100-sxm"))] {
        assert_eq!(each(&answer, "/values/cost"), json!([1, 0, 1, 2]));
    }
    assert_eq!(login_node.json(&format!("{LOGGED}1 --gpu h100-sxm"))["left"], 2);
    login_node.fails(&format!("{LOGGED} --gpu h100-pcie"), "no-driver", 4);
    assert_eq!(machine.calls("variant started"), 4);
}

#[test]
fn a_log_never_mixes_setups_and_another_file_is_never_taken_for_one() {
    let machine = tuner(H100);
    let kernel = format!("#include \"own.h\"\n{KERNEL}");
    machine.file("fill.cu", &kernel);
    machine.file("own.h", "");
    let sweep = format!("{SWEEP} --set N=1 --log log");
    machine.json(&sweep);
    let log = read(&machine, "log");
    let refuses = |machine: &Machine, more: &str, cause: &str| {
        let before = read(machine, "log");
        let run = machine.run(&format!("{sweep} {more}"));
        assert!(run.status == 2 && run.stderr.contains("error[bad-log]"), "{run:#?}");
        assert!(run.stderr.contains(cause) && read(machine, "log") == before, "{run:#?}");
    };
    refuses(&machine, "-- -DX", "flags");
    refuses(&machine.var("NVCC_APPEND_FLAGS", "-DX"), "", "flags");
    refuses(&machine, "--arch 90", "--arch 90a");
    refuses(&machine.var("SIM_GPUS", MIXED), "", "H100 80GB HBM3");
    for (name, text) in [("own.h", ""), ("fill.cu", &kernel), ("probe.cu", PROBE)] {
        machine.file(name, format!("{text}\n#define X"));
        refuses(&machine, "", "source");
        machine.file(name, text.replace('\n', "\r\n"));
    }
    machine.json(&sweep);
    assert_eq!((machine.calls("variant started"), read(&machine, "log")), (1, log.clone()));

    for (text, cause) in [
        (log.replace("\"log_format\":1", "\"log_format\":2"), "newer"),
        ("my notes".into(), "line 1"),
        (log + "{\"a\": 1}\n", "line 2"),
    ] {
        machine.file("log", text);
        refuses(&machine, "", cause);
    }
}

#[test]
fn a_point_runs_again_only_if_the_new_command_could_end_otherwise() {
    let machine = tuner(H100);
    let faulty = machine.var("FAULT_1", "wrong").var("FAULT_2", "hangs");
    let codes = |machine: &Machine, more: &str| {
        each(&machine.run(&format!("{LOGGED} --json {more}")).json(), "/error/code")
    };
    let strict = "--timeout 3 --where 'static_smem_bytes < 4096'";
    assert_eq!(codes(&faulty, strict), json!(["variant-failed", "timeout", null]));
    assert_eq!(codes(&machine, strict), json!(["variant-failed", "timeout", null]));
    assert_eq!(codes(&machine, ""), json!(["variant-failed", null, null, null]));
    assert_eq!(codes(&machine, "--where 'static_smem_bytes > 3000'"), json!([null, null]));
    assert_eq!(codes(&machine, strict), json!(["variant-failed", null, null]));
    assert_eq!(machine.calls("variant started"), 5);
}

#[test]
fn a_new_condition_leaves_out_the_same_points_from_a_log_as_from_a_fresh_sweep() {
    let (machine, sweep) = (tuner(H100), format!("{SWEEP} --sweep N=1,40"));
    machine.json(&format!("{sweep} --log log"));
    for more in ["--log log", ""] {
        let answer = machine.json(&format!("{sweep} --where 'block == 256' {more}"));
        assert_eq!(each(&answer, "/params/N"), json!([1]), "{answer:#}");
    }
}

#[test]
fn a_header_counts_however_it_is_found_and_a_file_that_the_compile_writes_does_not() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "#if __has_include(<own.h>)\n#include <own.h>\n#endif\nint main() {}");
    machine.file("bare.cu", "int main() {}");
    let ways = [
        (machine.var("CPATH", "inc"), "p.cu"),
        (machine.var("NVCC_APPEND_FLAGS", "-Iinc"), "p.cu"),
        (machine.var("CPATH", "inc"), "bare.cu -- -include own.h"),
    ];
    for (index, (machine, rest)) in ways.iter().enumerate() {
        let sweep = format!("run --arch 80 --log log{index} {rest}");
        machine.file("inc/own.h", "/* Written by cuprobe. */");
        assert_eq!(machine.run(&sweep).status, 0);
        machine.file("inc/own.h", "/* Written by cuprobe. */\n#define X");
        assert!(machine.run(&sweep).stderr.contains("error[bad-log]"), "{sweep}");
    }
    let run = machine.run("run bare.cu --arch 80 -- -Xlinker -Map=p.map");
    assert!(run.status == 0 && !read(&machine, "p.map").is_empty(), "{run:#?}");
}

#[test]
fn a_point_that_the_launcher_did_not_start_runs_again() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "#include <stdio.h>\nint main() { printf(\"own=%d\", N); }");
    // It lets the query for the GPUs through.
    let refusing = r#"for last; do :; done
        if [ -e "$FULL" ] && grep -q own=%d "$last"; then exit 1; fi; exec "$@""#;
    script(machine.path("cwd/launch"), refusing);
    let machine = machine.var("FULL", machine.file("full", ""));
    let sweep = "run p.cu --arch 80 --sweep N=1,2 --log log --launcher ./launch";
    let refused = machine.run(&format!("{sweep} --json")).json();
    assert_eq!(each(&refused, "/error/code"), json!(["probe-failed", "probe-failed"]));
    fs::remove_file(machine.path("cwd/full")).unwrap();
    assert_eq!(each(&machine.json(sweep), "/values/own"), json!([1, 2]));
}

#[test]
fn an_edit_of_a_header_between_compiles_ends_the_sweep() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "#include \"own.h\"\nint main() { return !N; }");
    machine.file("own.h", "");
    let edits = r#"case "$*" in *" -c "*EDITS*) echo >>own.h;; esac; exec g++ "$@""#;
    let machine = machine.var("CUDAHOSTCXX", script(machine.path("editing/g++"), edits));
    let run = machine.run("run p.cu --arch 80 --sweep N=1,2 -- -DEDITS");
    assert!(run.status != 0 && run.stderr.contains("error[source-changed]"), "{run:#?}");
}

#[test]
fn an_edit_during_a_sweep_is_noticed() {
    let machine = tuner(H100).var("FAULT_1", "edits");
    let edit = format!("echo '#error' >>'{}'", machine.path("cwd/fill.cu").display());
    let run = machine.var("EDIT", edit).run(LOGGED).warns("source-changed");
    assert_eq!(run.status, 0);
    machine.fails(LOGGED, "bad-log", 2);
}
