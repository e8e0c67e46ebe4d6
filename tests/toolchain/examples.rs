//! The examples, built by the real Cargo with no GPU.

use crate::support::{builds::*, *};
use std::{fs, path::Path, process::Command};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

const PREFERS_512_BY_2: &str = r#"#include <cuprobe.cuh>
int main() {
    cuprobe::each_variant("saxpy_kernel", [](cuprobe::Variant &v) {
        cuprobe::report("ms", abs(v.param("BLOCK") - 512) + abs(v.param("UNROLL") - 2));
    });
}"#;

#[test]
fn the_cargo_example_is_tuned_and_built_and_rebuilds_only_when_its_gpu_changes() {
    let machine = with_cargo(&Machine::new("").without(sim::DRIVER));
    // A copy, so that the test can tune it.
    let crate_dir = machine.path("cwd");
    succeed(
        Command::new("cp")
            .arg("-r")
            .args(
                ["Cargo.lock", "build.rs", "src", "tune.sh"]
                    .map(|name| format!("{EXAMPLES}/cargo/{name}")),
            )
            .arg(&crate_dir),
    );
    let example = |name: &str| fs::read_to_string(format!("{EXAMPLES}/cargo/{name}")).unwrap();
    write(
        crate_dir.join("Cargo.toml"),
        example("Cargo.toml").replace("../..", env!("CARGO_MANIFEST_DIR")),
    );
    // The simulated driver has no clock, so this probe just prefers one point.
    machine.file("tune.cu", PREFERS_512_BY_2);
    let with_gpu = machine.var("LD_LIBRARY_PATH", &*sim::LIBRARIES).var("SIM_GPUS", H100);
    let with_gpu = with_gpu
        .with_simulated_runtime()
        .prepend("PATH", Path::new(machine::BINARY).parent().unwrap());
    machine.file("tuned.json", example("tuned.json"));
    let tuning = with_gpu.shell("./tune.sh --where 'BLOCK >= 256 && UNROLL <= 2'");
    assert!(tuning.stdout.ends_with("at BLOCK=512 UNROLL=2\n"), "{tuning:#?}");

    let run = |machine: &Machine| machine.shell("cargo run --locked");
    let rebuilt = |run: &Run| run.stderr.contains("Compiling saxpy");

    assert!(run(&machine).stderr.contains("CUPROBE_GPU=h100-sxm"));
    let h100 = machine.var("CUPROBE_GPU", "h100-sxm");
    let first = run(&h100);
    assert_eq!(first.stdout, "528 blocks for NVIDIA H100 80GB HBM3, with clusters\n", "{first:#?}");
    // Only the real runtime, linked in, can find that there is no driver.
    assert!(
        first.stderr.contains("CUDA error 35") && !first.stderr.contains("warning"),
        "{first:#?}"
    );
    assert_eq!((rebuilt(&first), rebuilt(&run(&h100))), (true, false));
    // The example's own entry, from a real card, is still of this source.
    let h200 = run(&machine.var("CUPROBE_GPU", "h200-sxm"));
    assert_eq!(h200.stdout, "1056 blocks for NVIDIA H200, with clusters\n", "{h200:#?}");
    assert!(!h200.stderr.contains("warning"), "{h200:#?}");
    let untuned = run(&machine.var("CUPROBE_GPU", "l4"));
    assert_eq!(untuned.stdout, "348 blocks for NVIDIA L4, without clusters\n");
    assert!(untuned.stderr.contains("has no point for NVIDIA L4"), "{untuned:#?}");
}

#[test]
fn the_examples_probes_compile_and_link_with_the_real_runtime() {
    for probe in ["cargo/tune.cu", "kernel_tuner/bench.cu"] {
        let answer =
            Machine::without_gpu().run(&format!("run {EXAMPLES}/{probe} --arch 90 --json")).json();
        assert_eq!(each(&answer, "/error/cuda/number"), serde_json::json!([35]), "{answer:#}");
        assert!(!mentions(&answer["warnings"], "compiler-warning"), "{answer:#}");
    }
}

#[test]
#[ignore = "builds the crate once more; .ci/release runs it"]
fn a_failed_prebuild_warns_and_leaves_a_command_that_works_through_nvcc() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prebuild");
    let build = |flags: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--offline", "--target-dir"]).arg(&target).env("CFLAGS", flags);
        Run::from(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap())
    };
    let ask =
        |machine: &Machine| machine.shell(&format!("{}/debug/cuprobe sm-count", target.display()));
    let machine = Machine::new(H100);

    // This breaks the probes, but not the assembly that a dependency gives the same compiler.
    assert!(build("-Dmain=").stderr.contains("is not prebuilt"));
    ask(&machine).prints("132").quietly();
    assert!(ask(&machine.without_toolkit()).stderr.starts_with("error[not-prebuilt]"));

    // Instrumented, the probe would not even link, or would leave its counters behind.
    assert!(!build("-fsanitize=address --coverage -static").stderr.contains("warning"));
    ask(&machine.without_toolkit()).prints("132").quietly();
}

#[test]
fn the_tutorial_is_tuned_and_builds_with_cargo_and_cmake() {
    let machine = with_cargo(&Machine::new(H100)).prepend("LD_LIBRARY_PATH", &*sim::TUNER);
    let machine = machine
        .prepend("PATH", kit::cmake_bin())
        .prepend("PATH", kit::install("meson").join("bin"));
    let project = env!("CARGO_MANIFEST_DIR");
    let spec = fs::read_to_string(format!("{EXAMPLES}/tutorial/transpose.toml")).unwrap();
    assert!(include_str!("../../docs/tutorial.md").contains(&spec));
    // The simulated GPU is slow.
    let tuning = format!(
        "cd '{EXAMPLES}/tutorial'; cp -r Cargo.lock CMakeLists.txt build.rs src *.cu *.toml \"$OLDPWD\"; cd -
        sed -i 's|\\.\\./\\.\\.|{project}|' Cargo.toml; sed -i 's/8192/64/g; s/2048/32/' transpose.toml
        cuprobe tune transpose.toml --save tuned.json --evaluations 2"
    );
    ok(machine.shell(&tuning));
    let build = "cargo build -q --locked; DOCS_RS=1 cargo clippy -q -- -D warnings
        mkdir p; cuprobe emit --format cmake-package -o p/cuprobe-config.cmake
        cmake -G Ninja -S . -B build -Dcuprobe_DIR=$PWD/p; cmake --build build; test -x build/call";
    ok(machine.shell(build));
}
