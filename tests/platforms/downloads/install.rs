//! `toolkits install`, with the real pip.

use crate::support::{doctor::assert_all_pass, install::*, *};

#[test]
fn the_install_cures_a_missing_or_mixed_toolkit_and_plain_nvcc_links() {
    let machine = online(&Machine::new(H100).without_toolkit().var("SIM_VERSION", "13000"));
    machine.is_cured("--compile-only", "fail toolkit nvcc-not-found");
    assert_eq!(entries(machine.path(TOOLKITS)), [machine.path(TOOLKITS).join("cuda-13.0")]);

    write(machine.path("cwd/k.cu"), "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n");
    let again = machine
        .shell("eval \"$(cuprobe toolkits install 13.0)\"; nvcc k.cu; nvcc k.cu -cudart shared");
    assert_eq!((again.status, again.stderr.as_str()), (0, ""));

    let mixed = online(&Machine::new(H100).with_toolkit(&kit::root("mixed")));
    mixed.is_cured("--compile-only", "fail compile toolkit-mixed");
}

#[test]
fn with_no_driver_the_newest_release_is_installed_with_progress() {
    let machine = online(&Machine::new("").without_toolkit().without(sim::DRIVER));
    let run = machine.run("toolkits install --json");
    assert!(
        run.stderr.contains("Collecting") && run.json()["toolkit"]["problem"].is_null(),
        "{run:?}"
    );
    assert_all_pass(&machine.json("doctor --compile-only"));
}
