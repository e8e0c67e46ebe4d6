//! A log never answers with what a run would no longer give, and holds no secret.

use super::*;
use serde_json::{Value, json};
use std::process::Stdio;

/// What `p.cu` reports at its one point, through the log. `more` may end with flags.
#[track_caller]
fn logged(machine: &Machine, more: &str) -> Value {
    let run = machine.run(&format!("run p.cu --log log --json {more}"));
    assert_eq!(run.status, 0, "{run:#?}");
    run.json()["runs"][0]["values"]["a"].clone()
}

fn lines(machine: &Machine) -> usize {
    read(machine, "log").lines().count()
}

#[test]
fn a_point_runs_again_when_any_header_or_library_that_it_read_has_changed() {
    let machine = Machine::without_gpu();
    machine.file(
        "p.cu",
        "#define NAME \"named.h\"\n#include NAME\n#define OTHER <system.h>\n#include OTHER\n\
        extern \"C\" int linked();\nint main() { printf(\"a=%d\", NAMED + SYSTEM + linked()); }",
    );
    let set_library = |value| {
        machine.file("l.c", format!("int linked() {{ return {value}; }}"));
        machine.shell("gcc -c l.c; mkdir -p lib; ar rcD lib/libown.a l.o").quietly();
    };
    machine.file("named.h", "#define NAMED 1");
    machine.file("sys/system.h", "#define SYSTEM 10");
    set_library(100);
    let machine = machine.var("CPLUS_INCLUDE_PATH", "sys").var("LIBRARY_PATH", "lib");
    let sum = || logged(&machine, "--arch 80 -- -lown");
    assert_eq!((sum(), sum(), lines(&machine)), (json!(111), json!(111), 1));
    machine.file("named.h", "#define NAMED 2");
    assert_eq!(sum(), 112);
    machine.file("sys/system.h", "#define SYSTEM 20");
    assert_eq!(sum(), 122);
    set_library(200);
    assert_eq!((sum(), sum(), lines(&machine)), (json!(222), json!(222), 4));
}

#[test]
fn a_log_serves_another_node_with_other_paths() {
    let nodes = [Machine::without_gpu(), Machine::without_gpu()];
    for (node, newline) in nodes.iter().zip(["\n", "\r\n"]) {
        node.file(
            "p.cu",
            "#define NAME \"own.h\"\n#include NAME\nint main() { printf(\"a=%d\", A); }",
        );
        node.file("own.h", format!("#define A 1{newline}"));
    }
    logged(&nodes[0], "--arch 80");
    nodes[1].file("log", read(&nodes[0], "log"));
    link(&*kit::ROOT, nodes[1].path("cuda"));
    let second = nodes[1].with_toolkit(&nodes[1].path("cuda"));
    assert_eq!((logged(&second, "--arch 80"), lines(&second)), (json!(1), 1));
}

#[test]
fn a_log_does_not_answer_for_another_named_gpu() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", r#"int main() { printf("a=%d", CUPROBE_SM_COUNT); }"#);
    let counts =
        ["h100-sxm", "h100-pcie", "h100-sxm"].map(|gpu| logged(&machine, &format!("--gpu {gpu}")));
    assert_eq!((json!(counts), lines(&machine)), (json!([132, 114, 132]), 2));
}

#[test]
fn a_failure_that_may_pass_runs_again_and_a_point_s_own_does_not() {
    let machine = Machine::new(H100);
    machine.file(
        "p.cu",
        "#include <cuprobe.cuh>\nint main() { if (getenv(\"FAILS\")) CUPROBE_CHECK((cudaError_t)STATUS); }",
    );
    // Out of memory, busy, lost, and an illegal address.
    let sweep = "run p.cu --sweep STATUS=2,46,999,700 --log log --json";
    let failed = |machine: &Machine| each(&machine.run(sweep).json(), "/error/cuda/number");
    assert_eq!(failed(&machine.var("FAILS", "1")), json!([2, 46, 999, 700]));
    assert_eq!(
        [failed(&machine), failed(&machine)],
        [(); 2].map(|()| json!([null, null, null, 700]))
    );
    assert_eq!(lines(&machine), 7);
}

#[test]
fn of_two_sweeps_on_one_new_log_the_first_to_finish_a_point_keeps_it() {
    let machine = Machine::without_gpu();
    machine.file(
        "p.cu",
        "int main() { puts(\"a=1\"); return getenv(\"WAIT\") && system(getenv(\"WAIT\")); }",
    );
    let (started, go) = (machine.path("started"), machine.path("go"));
    let wait = format!("touch {started:?}; until [ -e {go:?} ]; do sleep 0.05; done");
    let mut slow = machine.var("WAIT", wait).cuprobe("run p.cu --arch 86 --log log");
    let slow = slow.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the slow sweep's point", || started.exists());
    logged(&machine, "--arch 80");
    write(go, "");
    let slow = Run::from(slow.wait_with_output().unwrap());
    assert!(slow.stderr.contains("error[bad-log]"), "{slow:#?}");
    assert_eq!((logged(&machine, "--arch 80"), lines(&machine)), (json!(1), 1));
}

#[test]
fn no_shared_file_holds_the_value_of_a_macro() {
    let machine = Machine::new(H100).var("NVCC_APPEND_FLAGS", "--define-macro KEY=env_s3cret");
    machine.file(
        "p.cu",
        "#define TEXT_(x) #x\n#define TEXT(x) TEXT_(x)\n#if N == 2\nint broken = KEY + OWN;\n#endif\n\
        int main() { printf(\"a=%d key=%s\\n\", N, TEXT(KEY)); fputs(TEXT(OWN), stderr); }",
    );
    let sweep =
        "run p.cu --sweep N=1,2 --min a --log log --save tuned.json --json -- -DOWN=own_s3cret";
    let (first, resumed) = (machine.run(sweep).json(), machine.run(sweep).json());
    assert_eq!(first["runs"][0]["values"]["key"], "env_s3cret");
    assert_eq!((&resumed["runs"][0], lines(&machine)), (&first["runs"][0], 2));
    machine.json("snapshot -o node.json");
    machine.file("k.cu", "__global__ void k() {}");
    let report =
        machine.run("doctor p.cu --compile-only --markdown -- -DN=2 -DOWN=own_s3cret").stdout;
    let [log, tuned, snapshot] =
        ["log", "tuned.json", "node.json"].map(|name| read(&machine, name));
    let baseline = machine.run("kernel k.cu --json -- -DOWN=own_s3cret").stdout;
    for text in [log, tuned, snapshot, report, baseline] {
        assert!(!text.is_empty() && !text.contains("s3cret"), "{text}");
    }
    assert!(machine.run(&sweep.replace("own_s3cret", "other")).stdout.contains("other flags"));
}
