//! The doctor's GPU checks and its ways of printing, over the simulated driver and runtime.

use crate::support::{doctor::*, *};

#[test]
fn the_toolkit_s_own_stub_is_named() {
    let machine = simulated(H100);
    let stub = kit::include_dir(&kit::root("12.9")).with_file_name("lib/stubs/libcuda.so");
    let loaded = link(stub, machine.path("stubs").join(sim::DRIVER));
    let finding = machine
        .prepend("LD_LIBRARY_PATH", machine.path("stubs"))
        .is_cured("", "fail driver stub-driver");
    assert!(mentions(&finding["message"], loaded.to_str().unwrap()));
}

#[test]
fn a_driver_of_an_older_major_version_is_offered_a_toolkit_that_fits() {
    let machine = Machine::new(H100).with_toolkit(&kit::root("13.5")).var("SIM_VERSION", "12090");
    link(kit::root("12.9"), machine.path("root/opt/cuda"));
    let fix = machine.finding("", "fail driver-version driver-too-old")["fix"].clone();
    let report = machine.shell(&format!("{}; cuprobe doctor --json", fix.as_str().unwrap())).json();
    assert_eq!(
        [&report["checks"][8]["id"], &report["checks"][8]["status"]],
        ["driver-version", "pass"]
    );
}
