//! The build API, where it compiles nothing.

use crate::support::{build_script::*, *};

#[test]
fn only_compiling_needs_a_toolkit() {
    let machine = under_cargo("").without_toolkit().var("CUPROBE_ARCH", "90a");
    assert_has(
        &script_says(&machine, ""),
        &["SM_COUNT: Option<u32> = None", "arch=\"sm_90a\"", "arch=\"sm_90\""],
        &["warning"],
    );
    assert_has(&script_says(&machine, "cc"), &["error[nvcc-not-found]"], &[]);
}

#[test]
fn with_no_gpu_it_fails_unless_there_is_a_fallback() {
    let machine = under_cargo("").without(sim::DRIVER);
    assert_has(&script_says(&machine, ""), &["error[no-driver]", "CUPROBE_GPU="], &["SM_COUNT"]);
    assert_has(
        &script_says(&machine, "fallback-gpu"),
        &["Some(40)", "cargo:warning=[fallback-target]"],
        &[],
    );
    assert_has(&script_says(&machine, "fallback-targets"), &["Some(\"sm_80 compute_80\")"], &[]);
    assert_has(
        &script_says(&machine.var("CUPROBE_GPU", "l4"), "fallback-gpu"),
        &["Some(58)"],
        &["warning"],
    );
    let failing = under_cargo(H100).var("SIM_FAULTS", "cuInit=999");
    assert_has(&script_says(&failing, "fallback-gpu"), &["error[driver-unusable]"], &["SM_COUNT"]);
    assert_has(&script_says(&under_cargo(H100), "fallback-gpu"), &["Some(132)"], &["warning"]);
}

#[test]
fn a_cross_build_never_looks_at_the_build_machine_s_gpu() {
    let machine = under_cargo(H100).var("TARGET", "aarch64-unknown-linux-gnu");
    assert_has(&script_says(&machine, ""), &["cross build", "CUPROBE_GPU="], &["SM_COUNT"]);
    assert_has(
        &script_says(&machine.var("CUPROBE_ARCH", "90"), ""),
        &["SM_COUNT: Option<u32> = None"],
        &[],
    );
    assert_eq!(machine.calls(""), 0);
}

#[test]
fn docs_rs_succeeds_with_everything_unknown() {
    let machine = under_cargo(H100).var("DOCS_RS", "1").var("CUPROBE_GPU", "nonesuch");
    assert_has(
        &script_says(&machine, ""),
        &["SM_COUNT: Option<u32> = None", "check-cfg"],
        &["Some(", "rustc-cfg"],
    );
    assert_eq!(machine.calls(""), 0);
}

#[test]
fn a_named_file_is_watched_and_text_cannot_become_a_directive() {
    let machine = under_cargo("A,sms=1;B,sms=2").var("SIM_NAME", "x\ncargo:rustc-cfg=hit");
    let snapshot = machine.run("snapshot").stdout;
    let plain = write(machine.path("node.json"), &snapshot);
    let watched = format!("cargo:rerun-if-changed={}\n", plain.display());
    assert_has(
        &script_says(&machine.var("CUPROBE_SNAPSHOT", plain), ""),
        &[&watched, "devices-differ"],
        &["\ncargo:rustc-cfg=hit"],
    );
    let odd = write(machine.path("n\ncargo:rustc-cfg=hit"), &snapshot);
    assert_has(
        &script_says(&machine.var("CUPROBE_SNAPSHOT", odd), ""),
        &["TARGETS"],
        &["\ncargo:rustc-cfg=hit"],
    );
    let through_proc = format!("/proc/self/root{}", machine.path("node.json").display());
    assert_has(
        &script_says(&machine.var("CUPROBE_SNAPSHOT", through_proc), ""),
        &["TARGETS"],
        &["changed=/proc"],
    );
}

#[test]
fn a_tuned_point_becomes_constants_and_cargo_watches_what_it_came_from() {
    let machine = under_cargo("").var("CUPROBE_GPU", "h100-sxm");
    machine.shell(concat!(
        "cp '",
        env!("CARGO_MANIFEST_DIR"),
        "'/tests/fixtures/sweep-format-1/* ."
    ));
    let constants = ["pub const TUNED_N: i64 = 2;", "#define CUPROBE_TUNED_N 2\n"];
    let watched = ["changed=tuned.json", "changed=fill.cu", "/tile.h"];
    assert_has(
        &script_says(&machine, "tuned"),
        &[&constants[..], &watched].concat(),
        &["cargo:warning"],
    );

    let on = |gpu: &str| script_says(&machine.var("CUPROBE_GPU", gpu), "tuned");
    assert_has(
        &on("h100-pcie"),
        &[constants[0], "cargo:warning", "tuned for NVIDIA H100 80GB HBM3"],
        &[],
    );
    assert_has(&on("l4"), &["not-tuned", watched[0]], &[constants[0]]);
    machine.file("tile.h", "#define TILE 512");
    assert_has(&on("h100-sxm"), &["source-changed", watched[1], watched[2]], &[constants[0]]);
}

#[test]
fn a_build_for_the_local_gpu_watches_the_cards_and_the_machine() {
    let machine = under_cargo(H100).recognisable();
    machine.system_file("dev/shm/other", "");
    let watched = |machine: &Machine| -> Vec<std::path::PathBuf> {
        let said = script_says(machine, "");
        let paths = said.lines().filter_map(|line| line.strip_prefix("cargo:rerun-if-changed="));
        paths.map(Into::into).collect()
    };
    let here = watched(&machine);
    assert!(here.len() == 2 && here.iter().all(|path| path.exists()), "{here:?}");
    assert_eq!(here[0], machine.path("root/dev/nvidia1"));
    assert_eq!(watched(&machine.var("CUPROBE_ARCH", "90a")), here);
    for (name, value) in [("CUPROBE_GPU", "h100-sxm"), ("CUPROBE_ARCH", "75;90")] {
        assert!(watched(&machine.var(name, value)).is_empty(), "{name}");
    }
    machine.system_file("proc/sys/kernel/hostname", "node2\n");
    assert_ne!(watched(&machine)[1], here[1]);
    // Cargo takes a missing file for a changed one.
    assert!(watched(&under_cargo(H100)).iter().any(|path| !path.exists()));
}
