//! `doctor --for`. The tests with a real PyTorch are in `python/tests/doctor_with_pytorch.py`.

use crate::support::{doctor::*, *};

const ARGS: &str = "--compile-only --arch 80";

#[test]
#[ignore = "runs the doctor many times; .ci/release runs it"]
fn a_wheel_without_plain_library_names_is_mended_for_cmake() {
    let machine = with_project(Machine::without_gpu().with_copy_of("13.5"), &kit::cmake_bin());
    let args = format!("{ARGS} --for cmake");
    let finding = machine.fails_until_cured(
        &format!("CUDAARCHS=80 {CONFIGURE}"),
        &args,
        "fail cmake not-on-path",
    );
    assert!(mentions(&finding["message"], "has no link named libcudart.so"));
}

#[test]
fn the_driver_api_is_linked_and_started() {
    let machine = with_kernel(Machine::new(H100).with_simulated_runtime());
    link(sim::LIBRARIES.join(sim::DRIVER), machine.path("driver/libcuda.so"));
    let machine = machine.var("LIBRARY_PATH", machine.path("driver"));
    let report = machine.json("doctor --for driver-api");
    assert_all_pass(&report);
    assert!(mentions(&report["checks"][15]["message"], "runs on device 0"), "{report:#}");
}
