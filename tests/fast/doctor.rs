//! The doctor's findings about the driver, and its ways of printing.

use crate::support::{doctor::*, *};

#[test]
fn a_sandbox_permissions_and_mps_are_told_from_a_broken_driver() {
    let machine = simulated(H100).without_toolkit();
    for (status, cause) in
        [(304, "sandbox"), (800, "permission"), (805, "MPS"), (807, "MPS"), (808, "MPS")]
    {
        let report =
            machine.var("SIM_FAULTS", format!("cuInit={status}")).run("doctor --json").json();
        let driver = &report["checks"][7];
        assert!(
            mentions(&driver["message"], cause) && !mentions(&driver["fix"], "rmmod"),
            "{driver}"
        );
    }
    assert_eq!(
        machine.json("explain NVML_ERROR_GPU_NOT_FOUND")["explanations"][0]["code"],
        "no-device"
    );
}

#[test]
fn a_wedged_driver_is_a_finding() {
    let machine = simulated(H100).without_toolkit().var("SIM_FAULTS", "cuInit=hang");
    let report = machine.run("doctor --timeout 1 --json").json();
    assert_eq!([&report["checks"][7]["id"], &report["checks"][7]["code"]], ["driver", "timeout"]);
}

#[test]
fn colour_is_used_only_where_it_is_wanted() {
    let machine = simulated(H100).without_toolkit();
    let has_colour = |machine: Machine| machine.run("doctor").stdout.contains('\x1b');
    let forced = machine.var("CLICOLOR_FORCE", "1");
    assert_eq!(
        [machine, forced.clone(), forced.var("NO_COLOR", "1")].map(has_colour),
        [false, true, false]
    );
}

#[test]
fn markdown_leaves_out_names_and_identifiers_and_keeps_text_as_text() {
    let machine = simulated(H100).recognisable().var("USER", "u7name").var("API_TOKEN", "s3cret");
    let machine = machine
        .var("CUDA_VISIBLE_DEVICES", uuid("GPU", 171))
        .var("CUDA_HOME", machine.path("home/cuda"))
        .var("CUDA_PATH", "/home/u8name/cuda")
        .var("NVCC_APPEND_FLAGS", "-DKEY=s3cret")
        .var("NVCC", "/scratch/node1/u7name/a|b```<img>");
    let page = machine.run("doctor --markdown").stdout;
    for private in [
        "u7name",
        "u8name",
        "node1",
        "s3cret",
        "API_TOKEN",
        "abab",
        machine.path("home").to_str().unwrap(),
    ] {
        assert!(!page.contains(private), "{private} in {page}");
    }
    assert!(
        page.contains("CUDA_HOME=~/cuda\n") && page.contains("CUDA_VISIBLE_DEVICES=GPU-UUID"),
        "{page}"
    );
    assert!(
        page.contains(
            "| toolkit | fail (nvcc-not-found) | ```` NVCC names '/scratch/HOST/USER/a\\|b```<img>'"
        ),
        "{page}"
    );
}
