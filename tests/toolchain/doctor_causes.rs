//! Real code fails where one bare kernel builds, or fails for a cause that only a trial shows.
//! Each test first sees that failure.

use crate::support::{doctor::*, *};
use std::fs;

const ARGS: &str = "--compile-only --arch 80";

fn healthy() -> Machine {
    with_kernel(Machine::without_gpu().with_toolkit(&kit::root("13.5")))
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn foreign_headers_are_blamed_on_their_flag_and_not_on_the_toolkit() {
    let flag = format!("-I{}", kit::root("13.0").join("include").display());
    let machine = healthy().var("NVCC_PREPEND_FLAGS", format!("-O2 {flag}"));
    let finding = machine.fails_until_cured("nvcc -c k.cu", ARGS, "fail compile bad-variable");
    assert!(mentions(&finding["message"], &format!("{flag} in NVCC_PREPEND_FLAGS")));
    assert_eq!(finding["fix"], "export NVCC_PREPEND_FLAGS=-O2");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn variables_that_no_list_knows_are_found_and_their_values_are_not_shown() {
    let machine = healthy();
    let body =
        "[ -z \"$SITE_ONE$SITE_TWO\" ] || { echo error >&2; exit 1; }; exec /usr/bin/as \"$@\"";
    script(machine.path("only/as"), body);
    for name in ["gcc", "g++", "ld"] {
        link(format!("/usr/bin/{name}"), machine.path("only").join(name));
    }
    let machine =
        machine.var("PATH", machine.path("only")).prepend("PATH", kit::root("13.5").join("bin"));
    let machine = machine.var("SITE_ONE", "s3cret").var("SITE_TWO", "s3cret");
    let finding =
        machine.fails_until_cured("nvcc -c k.cu", ARGS, "fail host-compiler host-compiler-missing");
    assert_eq!(finding["fix"], "unset SITE_ONE && unset SITE_TWO");
    let run = machine.run("doctor --compile-only");
    assert!(run.stderr.contains("host-compiler: trying without"), "{run:?}");
    assert!(!format!("{run:?}").contains("s3cret"));
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_toolkit_without_cccl_fails_and_names_the_package() {
    let machine = healthy().with_copy_of("13.5");
    fs::remove_dir_all(machine.path("kit/include/cccl")).unwrap();
    fs::remove_dir_all(machine.path("kit/include/nv")).ok();
    machine.file("half.cu", "#include <cuda_fp16.h>\n#include <cooperative_groups.h>");
    assert_ne!(machine.shell("nvcc -c half.cu").status, 0);
    let finding = machine.finding(ARGS, "fail headers package-missing");
    assert!(mentions(&finding["message"], "cuda-cccl"));
    assert!(mentions(&finding["fix"], "cuprobe toolkits install 13.5"));
}

#[test]
fn what_only_other_tools_would_meet_is_a_note_even_under_strict() {
    let machine = healthy().with_toolkit(&kit::root("13.5")).unset("LD_LIBRARY_PATH");
    assert_eq!(machine.json("doctor --compile-only")["notes"], serde_json::json!([]));

    link(kit::root("13.0"), machine.path("root/usr/local/cuda"));
    write(machine.path("venv/pyvenv.cfg"), "");
    link("/usr/bin/true", machine.path("venv/bin/python3"));
    write(
        machine.path("venv/lib/python3.12/site-packages/torch/version.py"),
        "cuda: Optional[str] = '12.4'\n",
    );
    write(machine.path("leftover/libcudart.so.13"), "");
    let machine = machine
        .prepend("PATH", machine.path("venv/bin"))
        .var("CPATH", kit::root("13.0").join("include"))
        .var("LD_LIBRARY_PATH", machine.path("leftover"));
    let report = machine.json("doctor --compile-only --strict");
    assert_all_pass(&report);
    let expected = [
        "usr/local/cuda is CUDA 13.0, not 13.5",
        "PyTorch is for CUDA 12.4",
        "cuda_runtime_api.h through CPATH, which is of CUDA 13.0",
        "libcudart.so.13 through LD_LIBRARY_PATH, which is an empty file",
    ];
    let notes = report["notes"].as_array().unwrap();
    assert_eq!(notes.len(), expected.len(), "{notes:#?}");
    for (note, part) in notes.iter().zip(expected) {
        assert!(mentions(&note["message"], part), "{note}");
    }
}

#[test]
fn a_snapshot_s_old_driver_fails_the_doctor_and_warns_in_emit() {
    let machine = Machine::new(H100).var("SIM_VERSION", "12040").without_toolkit();
    assert_eq!(machine.run("snapshot -o node.json").status, 0);
    let machine = machine.without(sim::DRIVER).with_toolkit(&kit::root("13.5"));
    let finding = machine
        .finding("--compile-only --snapshot node.json", "fail driver-version driver-too-old");
    assert!(mentions(&finding["fix"], "cuprobe toolkits install 12.4 &&"), "{finding}");
    machine.run("emit --snapshot node.json").warns("driver-too-old");
}
