//! `toolkits install`, with the real pip.

use crate::support::{doctor::assert_all_pass, install::*, *};

const DRIVER_API: &str = "#include <cuda.h>
int main() { cuMemcpyHtoD(0, 0, 0); cuStreamSynchronize(0); return cuMemFree(0); }";

#[test]
fn a_gtx_1080_on_a_driver_for_12_8_is_given_a_toolkit_that_builds_for_it() {
    let gpu = Machine::new("NVIDIA GeForce GTX 1080,cc=61,sms=20").var("SIM_VERSION", "12080");
    assert_eq!(gpu.run("snapshot -o node.json").status, 0);
    let machine = online(&gpu.with_toolkit(&kit::root("13.0")));
    let args = "--compile-only --snapshot node.json --for driver-api,cargo";
    let report = machine.run(&format!("doctor --json {args}")).json();
    let fix = report["checks"][4]["fix"].as_str().unwrap();
    assert!(fix.starts_with("cuprobe toolkits install 12.8 &&"), "{report:#}");
    assert_all_pass(
        &machine.shell(&format!("{{ {fix}\n}} >&2; cuprobe doctor --json {args}")).json(),
    );
    let again = machine.run("toolkits install").quietly();
    assert!(again.stdout.contains("nvcc 12.8."), "{again:?}");
}

#[test]
fn the_install_cures_a_missing_or_mixed_toolkit_and_plain_nvcc_links() {
    let machine = online(&Machine::new(H100).without_toolkit().var("SIM_VERSION", "13000"));
    machine.is_cured("--compile-only", "fail toolkit nvcc-not-found");
    assert_eq!(entries(machine.path(TOOLKITS)), [machine.path(TOOLKITS).join("cuda-13.0")]);

    write(machine.path("cwd/k.cu"), "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n");
    let again = machine
        .shell("eval \"$(cuprobe toolkits install 13.0)\"; nvcc k.cu; nvcc k.cu -cudart shared");
    assert_eq!((again.status, again.stderr.as_str()), (0, ""));

    machine.file("driver.cpp", DRIVER_API);
    let linked = machine.shell(
        "eval \"$(cuprobe toolkits install 13.0)\"
        g++ -I$CUDA_HOME/include -DCUDA_API_PER_THREAD_DEFAULT_STREAM driver.cpp -lcuda
        /usr/bin/readelf -d a.out
        /usr/bin/ln -s $CUDA_HOME/lib/stubs/libcuda.so libcuda.so.1; LD_LIBRARY_PATH=. ./a.out",
    );
    assert_eq!(linked.status, 34, "{linked:?}");
    assert!(linked.stdout.contains("[libcuda.so.1]") && !linked.stdout.contains("stubs"));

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
