//! Users' probes: compiling, running and sweeping them.

use crate::support::*;
use cuprobe::{Code, Probe};
use serde_json::{Value, json};
use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

const WHERE: &str = r#"#include <stdlib.h>
int main() { printf("visible=%s\narch=%d\nsms=%d\n", getenv("CUDA_VISIBLE_DEVICES"), CUPROBE_ARCH, CUPROBE_SM_COUNT); }"#;

#[test]
fn the_cutlass_style_program_lands_on_the_chosen_gpu() {
    let machine = Machine::new(MIXED).with_simulated_runtime();
    machine.file("recipe.cu", include_str!("../../benches/compare/peers/recipe.cu"));
    machine.run("run recipe.cu --device 1").prints("48").quietly();
    let probe = Probe::file(machine.path("cwd/recipe.cu"));
    let narrowed = machine.var("CUDA_VISIBLE_DEVICES", "2,1").library().device(1);
    assert_eq!(narrowed.run_as::<u32>(&probe).unwrap(), 48);
    assert_eq!(narrowed.run_as::<String>(&probe).unwrap_err().code(), Code::BadOutput);
    assert_eq!(machine.json("run sm-count --device 1")["runs"][0]["values"]["sm_count"], 48);
}

#[test]
fn each_gpu_gets_its_own_arch_and_facts_and_a_record_needs_no_gpu() {
    let machine = Machine::new("A,cc=90,sms=114,bus=9;B,cc=86,sms=48,bus=3");
    machine.file("where.cu", WHERE);
    let all = machine.json("run where.cu --device all");
    let expected = json!([
        {"visible": uuid("GPU", 9), "arch": 900, "sms": 114},
        {"visible": uuid("GPU", 3), "arch": 860, "sms": 48},
    ]);
    assert_eq!((each(&all, "/values"), each(&all, "/ordinal")), (expected, json!([0, 1])));
    // It has the arch of device 0 and another SM count, so it must not see that device.
    let recorded = machine.json("run where.cu --gpu h100-sxm");
    assert_eq!(recorded["runs"][0]["values"], json!({"visible": "", "arch": 900, "sms": 132}));
    let launched = machine.json("run where.cu --device 1 --launcher env");
    assert_eq!(launched["runs"][0]["values"], all["runs"][1]["values"]);
}

#[test]
fn without_a_gpu_only_a_named_arch_runs_and_cuda_code_is_warned_of() {
    let machine = Machine::without_gpu();
    machine.file("count.h", "int count() { int n = 0; cudaGetDeviceCount(&n); return n; }");
    machine.file("recipe.cu", "#include \"count.h\"\nint main() { printf(\"n=%d\", count()); }");
    machine.fails("run recipe.cu", "no-driver", 4);
    machine.fails("run recipe.cu --arch 90 --device 0", "no-driver", 4);
    machine.run("run recipe.cu --arch 90").prints("n=0").warns("no-driver");
    machine.var("CUPROBE_DISABLE_GPU", "1").fails("run recipe.cu --arch 90", "gpu-disabled", 4);
    machine.fails("run recipe.cu --arch 290", "arch-unsupported", 3);
    machine.without_toolkit().fails("run recipe.cu --arch 90", "nvcc-not-found", 3);
}

#[test]
fn a_sweep_keeps_its_order_records_failures_and_compiles_once() {
    let machine = Machine::without_gpu();
    let busy = machine.path("busy").display().to_string();
    machine.file(
        "p.cu",
        format!(
            "#include <sys/stat.h>\n#include <unistd.h>\n\
        #if N == 3\n#error three\n#endif\n\
        int main() {{ if (mkdir(\"{busy}\", 0700)) return 9; usleep(50000); rmdir(\"{busy}\");\n\
        printf(\"cost=%d\\nname=%s\\n\", N * N - 4 * N, S); return N == 1; }}"
        ),
    );
    let sweep = "run p.cu --arch 80 --sweep N=4,3,2,1 --set 'S=\"=cmd\"' --min cost --jobs 3";
    machine.fails("devices", "no-driver", 4);
    let first = machine.run(&format!("{sweep} --json -v"));
    assert_eq!((first.status, first.compiles(), &first.json()["best"]), (1, 4, &json!(2)));
    assert_eq!(each(&first.json(), "/params/N"), json!([4, 3, 2, 1]));
    assert_eq!(each(&first.json(), "/values/cost"), json!([0, null, -4, null]));
    assert_eq!(
        each(&first.json(), "/error/code"),
        json!([null, "compile-failed", null, "probe-failed"])
    );

    let again = machine.run("run p.cu --arch 80 --sweep N=2,4 --set 'S=\"=cmd\"' --csv -v");
    assert_eq!(
        again.prints("N,S,cost,name,error\n2,'=cmd,-4,'=cmd,\n4,'=cmd,0,'=cmd,").compiles(),
        0
    );
    let table = machine.run("run p.cu --arch 80 --sweep N=2,4 --set 'S=\"=cmd\"' --max cost");
    table.prints("N   cost  name\n2   -4    =cmd\n4   0     =cmd\n\nhighest cost: 0 at N=4");
    let mistyped =
        machine.run("run p.cu --arch 80 --sweep N=2,4 --set 'S=\"=cmd\"' --max cots --json");
    assert_eq!((mistyped.status, &mistyped.json()["error"]["code"]), (2, &json!("bad-param")));
    assert_eq!(each(&mistyped.json(), "/values/cost"), json!([-4, 0]));
    machine.file("same.cu", "int main() { puts(\"error=0.5 N=2\"); }");
    machine
        .run("run same.cu --arch 80 --set N=1 --csv")
        .prints("N,values.N,values.error,error\n1,2,0.5,");
}

#[test]
fn a_changed_header_library_or_rival_header_recompiles() {
    let machine = Machine::without_gpu();
    let library = |value: u32| {
        machine.file("lib/l.c", format!("int from_library = {value};"));
        machine.shell("cd lib; cc -c l.c; ar rcs libl.a l.o").quietly();
    };
    machine.file("src/p.cu", "#include \"platform.h\"\n#include \"../up.h\"\n#include \"far.h\"\n\
        extern \"C\" int from_library;\nint main() { printf(\"%d\", NEAR + UP + FAR + from_library + D); }");
    machine.file("src/platform.h", "#define NEAR 1");
    machine.file("up.h", "#define UP 20");
    machine.file("inc/far.h", "#define FAR 300");
    // This is where `../up.h` would lead from a copy of the source in the temporary directory.
    write(machine.path("tmp/up.h"), "#error");
    machine.file("first/other.h", "");
    library(4000);
    machine.fails("devices", "no-driver", 4);
    let run =
        || machine.run("run src/p.cu --arch 80 -v -- -I first -I inc -Llib --library l -DD=0");
    assert_eq!([run().prints("4321").compiles(), run().compiles()], [1, 0]);
    machine.file("src/platform.h", "#define NEAR 2");
    run().prints("4322");
    library(5000);
    run().prints("5322");
    machine.file(
        "first/far.h",
        "#if __has_include(\"new.h\")\n#define FAR 700\n#else\n#define FAR 600\n#endif",
    );
    run().prints("5622");
    machine.file("first/new.h", "");
    run().prints("5722");
    let retargeted = machine.run("run src/p.cu --arch 80 --json -- -arch=sm_90");
    assert_eq!(retargeted.json()["error"]["code"], "bad-param");
}

#[test]
fn odd_names_and_encodings_work_and_errors_point_at_the_author_s_line() {
    let machine = Machine::without_gpu();
    let dir = OsStr::from_bytes(b"a, \"b\" $(c) `d` \xff");
    let file = machine.file(std::path::Path::new(dir).join("-it's \"$x\".cu"), "\u{feff}// \u{e9}\r\n#include \"h.h\"\r\n\
        #if BAD\r\nint broken = undeclared;\r\n#endif\r\nint main() { printf(\"%d\", __LINE__ + H); }\r\n");
    fs::write(file.with_file_name("h.h"), "#define H 10").unwrap();
    let cuprobe = machine.library().arch("80".parse().unwrap());
    let sweep = cuprobe.run(&Probe::file(&file).sweep("BAD", [0, 1])).unwrap();
    assert_eq!(sweep.runs[0].parse::<u32>().unwrap(), 16);
    let error = sweep.runs[1].error.as_ref().unwrap();
    assert!(
        error.evidence().unwrap().contains(".cu(4)") && error.evidence().unwrap().contains("-it's"),
        "{error}"
    );
    assert!(machine.processes().is_empty() && entries(machine.path("tmp")).is_empty());
}

#[test]
fn a_probe_that_misbehaves_is_stopped_and_reported_with_what_it_printed() {
    let machine = Machine::without_gpu();
    machine.file(
        "p.cu",
        "#include <stdlib.h>\n#include <unistd.h>\nint main() { puts(\"so=far\");\n\
        switch (*getenv(\"HOW\")) { case 'c': abort(); case 'l': for (;;) pause();\n\
        case 'o': for (;;) printf(\"%09999d\", 0); default: if (!fork()) pause(); } }",
    );
    for (how, code) in [
        ("fork", None),
        ("crash", Some("probe-failed")),
        ("loop", Some("timeout")),
        ("output", Some("limit-exceeded")),
    ] {
        let timeout = if how == "loop" { "--timeout 1" } else { "" };
        let run = machine.var("HOW", how).run(&format!("run p.cu --arch 80 --json {timeout}"));
        let point = &run.json()["runs"][0];
        assert_eq!(
            (run.status, point["error"]["code"].as_str()),
            (i32::from(code.is_some()), code)
        );
        assert!(point["stdout"].as_str().unwrap().starts_with("so=far\n"), "{how}");
        eventually("the probe is gone", || machine.processes().is_empty());
    }
}

#[test]
fn the_header_reports_typed_values_and_names_a_failed_call() {
    let machine = Machine::without_gpu();
    let text = "#include <string>\n#include <cuprobe.cuh>\nint main() { int list[] = {1, -2}; void *p;\n\
        cuprobe::report(\"big\", ~0ull); cuprobe::report(\"real\", 0.1); cuprobe::report(\"f\", 16777215.f); cuprobe::report(\"nan\", NAN);\n\
        cuprobe::report(\"flag\", true); cuprobe::report(\"list\", list, 2); printf(\"half \");\n\
        cuprobe::report(\"te\\\"xt\", std::string(\"12\\n\\\\\")); puts(\"a line\");\nCUPROBE_CHECK(cudaMalloc(&p, values)); }";
    let sweep =
        machine.library().arch("80".parse().unwrap()).run(&Probe::text(text).set("values", 1));
    let run = sweep.unwrap().runs.remove(0);
    let expected = json!({"big": u64::MAX, "real": 0.1, "f": 16777215, "nan": null, "flag": true, "list": [1, -2], "te\"xt": "12\n\\"});
    assert_eq!((Value::from(run.values), &*run.stdout), (expected, "half a line\n"));
    let error = run.error.unwrap();
    assert!(error.message().starts_with("source.cu:7: cudaMalloc(&p, values)"), "{error}");
    assert_eq!(error.cuda().unwrap().number, 35);
}

#[test]
fn a_broken_toolkit_is_one_error_and_not_a_failure_of_each_point() {
    let machine = Machine::without_gpu();
    let nvcc = kit::clone_of(&kit::root("13.0"), &machine.path("kit"));
    fs::remove_file(machine.path("kit/bin/ptxas")).unwrap();
    script(
        machine.path("kit/bin/ptxas"),
        "echo 'Cuda compilation tools, release 1.1, V1.1.1'; exit 1",
    );
    machine.file("p.cu", "int main() { return N; }");
    machine.var("NVCC", nvcc).fails("run p.cu --arch 80 --sweep N=1,2", "toolkit-mixed", 3);
}

#[test]
fn the_starter_is_written_once_and_every_listed_probe_renders() {
    let machine = Machine::without_gpu();
    assert_eq!(machine.json("new mine")["file"], "mine.cu");
    assert_eq!(machine.json("kernel mine.cu --arch 80 --filter saxpy")["results"][0]["block"], 256);
    machine.file("mine.cu", "my work");
    machine.fails("new mine.cu", "bad-param", 2);
    assert_eq!(fs::read_to_string(machine.path("cwd/mine.cu")).unwrap(), "my work");

    let probes = machine.json("probes")["probes"].as_array().unwrap().clone();
    assert!(mentions(&json!(probes), r#"{"default":256,"name":"BLOCK","type":"int"}"#));
    for probe in probes {
        let source =
            machine.json(&format!("render {} --arch 90a", probe["name"]))["source"].clone();
        assert!(mentions(&source, "#define CUPROBE_ARCH 900") && mentions(&source, "int main("));
    }
    assert!(mentions(&machine.fails("run sm_cont --arch 80", "bad-param", 2)["fix"], "sm_count"));
}

#[test]
fn a_lone_run_does_not_repeat_a_value_whose_name_ends_another() {
    let machine = Machine::without_gpu();
    machine.file("p.cu", "#include <stdio.h>\nint main() { puts(\"max_ms=3 ms=2\"); }");
    machine.run("run p.cu --arch 80").prints("max_ms=3 ms=2");
}
