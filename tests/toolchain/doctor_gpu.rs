//! The doctor's GPU checks and its ways of printing, over the simulated driver and runtime.

use crate::support::{doctor::*, *};
use serde_json::json;

#[test]
fn a_healthy_machine_passes_on_each_device_and_never_from_a_cache() {
    let machine = simulated("A100,cc=80;H100,cc=90").recognisable();
    let report = machine.json("doctor");
    assert_all_pass(&report);
    assert_eq!(report["targets"], json!(["sm_80", "sm_90a"]));
    assert!(mentions(&report["checks"], "0 (__CUDA_ARCH__ 800), 1 (__CUDA_ARCH__ 900)"));
    machine.run("sm-count").prints("132");
    machine.var("SIM_FAULTS", "cuInit=999").finding("", "fail driver driver-unusable");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn each_fault_of_the_driver_is_the_one_finding() {
    let machine = simulated(H100);
    machine.without(sim::DRIVER).finding("", "fail driver no-driver");
    machine.var("CUPROBE_DISABLE_GPU", "1").finding("", "fail driver gpu-disabled");
    simulated("").finding("", "fail devices no-device");
    machine.finding("--device 4", "fail devices no-matching-device");
    machine.var("SIM_VERSION", "11080").finding("", "fail driver-version driver-too-old");
    for (fault, code) in
        [(802, "fabric-not-ready"), (803, "driver-mismatch"), (1, "driver-unusable")]
    {
        machine
            .var("SIM_FAULTS", format!("cuInit={fault}"))
            .finding("", &format!("fail driver {code}"));
    }
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn an_empty_driver_library_is_a_leftover_to_remove() {
    let finding = simulated(H100).without(sim::DRIVER).is_cured("", "fail driver no-driver");
    assert!(mentions(&finding["message"], "libcuda.so.1 is an empty file"));
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn the_variables_that_force_or_forbid_ptx_are_named() {
    let forced = simulated(H100).var("CUDA_FORCE_PTX_JIT", "1");
    assert_eq!(
        forced.is_cured("--arch 90a", "fail kernel no-kernel-image")["fix"],
        "unset CUDA_FORCE_PTX_JIT"
    );
    let forbidden = simulated(H100).var("CUDA_DISABLE_PTX_JIT", "1");
    assert_eq!(
        forbidden.is_cured("", "fail ptx-jit probe-failed")["fix"],
        "unset CUDA_DISABLE_PTX_JIT"
    );
}

#[test]
fn no_gpu_is_said_to_run_code_that_a_variable_rules_out() {
    let devices = |variable, arch| {
        let machine = simulated(H100).var(variable, "1");
        machine.run(&format!("doctor --json --arch {arch}")).json()["devices"].clone()
    };
    assert_eq!(devices("CUDA_FORCE_PTX_JIT", "9.0+PTX")[0]["target"], "compute_90");
    assert_eq!(devices("CUDA_DISABLE_PTX_JIT", "compute_90"), json!([]));
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn hidden_devices_are_tried_without_the_variable() {
    let finding =
        simulated(H100).var("CUDA_VISIBLE_DEVICES", "").is_cured("", "fail devices devices-hidden");
    assert_eq!(finding["tried"], "CUDA then lists 1 GPU");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_compatibility_library_that_does_not_fit_is_tried_without() {
    for (status, code) in [(803, "driver-mismatch"), (804, "forward-compat-unsupported")] {
        let machine = simulated(H100);
        let source = write(
            machine.path("compat/driver.c"),
            format!("int cuInit(int flags) {{ return {status}; }}"),
        );
        succeed(
            std::process::Command::new("cc")
                .args(["-shared", "-o"])
                .args([source.with_file_name(sim::DRIVER), source]),
        );
        machine
            .prepend("LD_LIBRARY_PATH", machine.path("compat"))
            .is_cured("", &format!("fail driver {code}"));
    }
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_driver_one_minor_version_behind_passes_only_for_machine_code() {
    let machine = Machine::new(H100).with_toolkit(&kit::root("13.5")).var("SIM_VERSION", "13040");
    sim::build_runtime(&kit::root("13.5"), &machine.path("runtime"));
    let machine =
        machine.var("NVCC_PREPEND_FLAGS", format!("-L{}", machine.path("runtime").display()));
    machine.finding("--arch native", "warn ptx-jit ptx-too-new");
    // With no target, nvcc gives this GPU only PTX.
    machine.finding("", "fail ptx-jit ptx-too-new");
    machine.finding("--arch compute_90", "fail kernel ptx-too-new");
}

#[test]
fn each_device_is_told_whether_it_runs_native_code_ptx_or_nothing() {
    let machine = simulated("T4,cc=75;A4000,cc=86;H100,cc=90;B200,cc=100");
    let run = machine.run("doctor --json --arch '8.0+PTX;90a'");
    let report = run.json();
    let runs: Vec<_> = report["devices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|d| json!([d["runs"], d["target"]]))
        .collect();
    let expected = json!([
        ["no-kernel-image", null],
        ["native", "sm_80"],
        ["native", "sm_90a"],
        ["jit", "compute_80"]
    ]);
    assert_eq!((json!(runs), run.status), (expected, 1));
    let kernel = &report["checks"][10];
    assert_eq!([&kernel["code"], &kernel["fix"]], ["no-kernel-image", "add sm_75 to the targets"]);
    assert!(mentions(
        &kernel["evidence"],
        "1 (__CUDA_ARCH__ 800), 2 (__CUDA_ARCH__ 900), 3 (__CUDA_ARCH__ 800)"
    ));
}

#[test]
fn a_gpu_newer_than_the_toolkit_runs_its_newest_ptx() {
    simulated("Future,cc=170").finding("", "warn targets arch-unsupported");
}

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_busy_or_full_gpu_and_a_wrong_result_fail_the_kernel() {
    for (status, code) in [(46, "device-busy"), (2, "out-of-memory")] {
        let finding = simulated(&format!("{H100},context={status};{H100}"))
            .finding("", &format!("fail kernel {code}"));
        assert!(mentions(&finding["evidence"], "right on device 1"));
    }
    for (name, value) in [("SIM_RESULT_ERROR", "1"), ("SIM_RAN_ARCH", "750")] {
        simulated(H100).var(name, value).finding("", "fail kernel probe-failed");
    }
}
