use crate::support::*;
use cuprobe::{Code, KernelHardwareInfo, Source};
use serde_json::json;

#[test]
fn nvcc_compiles_a_probe_that_answers() {
    let machine = Machine::new(H100);
    let run = machine.run("sm-count --device 0 --arch 90a -v").prints("132");
    assert!(
        run.stderr.lines().any(|line| is_compile(line) && line.contains("code=sm_90a ")),
        "{run:?}"
    );
    let answer = machine.json("sm-count");
    assert_eq!(
        [&answer["sm_count"], &answer["source"], &answer["warnings"]],
        [&json!(132), &json!("nvcc"), &json!([])]
    );
    assert_eq!(machine.calls("cuDevicePrimaryCtxRetain"), 0);
    assert!(machine.is_clean());
}

#[test]
fn an_arch_selects_the_first_device_of_exactly_that_capability() {
    let machine = Machine::new(MIXED);
    for spelling in ["86", "sm_86", "8.6"] {
        machine.run(&format!("sm-count --arch {spelling}")).prints("48").quietly();
    }
    machine.run("sm-count --arch 120 --via driver").prints("170");
    machine.fails("sm-count --arch 80", "no-matching-device", 4);
}

#[test]
fn a_named_device_answers_even_if_it_cannot_run_the_arch() {
    let machine = Machine::new(MIXED);
    machine.run("sm-count --device 1 --arch 90a").prints("48").warns("no-kernel-image");
    machine.run("sm-count --device 1 --arch 80").prints("48").quietly();
    let answer = machine.library().device(1).arch("90a".parse().unwrap()).sm_count().unwrap();
    assert_eq!((answer.sm_count, answer.source), (48, Source::Nvcc));
    assert_eq!(answer.warnings[0].code, Code::NoKernelImage);
}

#[test]
fn the_runtime_route_selects_the_device_as_cutlass_does() {
    let machine = Machine::new(&format!("{MIXED},context=46")).with_simulated_runtime();
    let answer = machine.json("sm-count --via runtime --arch 86");
    assert_eq!([&answer["sm_count"], &answer["source"]], [&json!(48), &json!("runtime")]);
    assert!(machine.calls("cudaSetDevice") > 0);
    let error = machine.fails("sm-count --via runtime --device 2", "device-busy", 4);
    assert_eq!(error["cuda"]["name"], "cudaErrorDevicesUnavailable");
}

/// The call reads the process's own environment, so the test runs itself again inside a machine.
#[test]
fn the_cutlass_style_call_gives_the_count_whatever_the_arch() {
    let query = KernelHardwareInfo::query_device_multiprocessor_count;
    if std::env::var_os("SIM_GPUS").is_some() {
        assert_eq!(query(1, "90a").unwrap(), 48);
        assert_eq!(query(3, "90a").unwrap_err().code(), Code::NoMatchingDevice);
        assert_eq!(query(0, "9x").unwrap_err().code(), Code::BadArch);
        return;
    }
    let machine = Machine::new(MIXED);
    let report =
        succeed(machine.command(std::env::current_exe().unwrap()).arg("the_cutlass_style_call"));
    assert!(report.contains("1 passed"));
}

#[test]
fn the_overview_succeeds_with_everything_and_with_nothing() {
    let machine = Machine::new(MIXED);
    let full = machine.run("");
    assert!(full.stdout.contains("RTX A4000, sm_86, 48 SMs") && full.stdout.contains("580.178.04"));
    assert!(full.stdout.contains(&format!("nvcc {}", *kit::RELEASE)), "{full:?}");

    let bare = machine.with_only(&[]).without(sim::DRIVER).json("");
    assert_eq!([&bare["toolkit"], &bare["devices"]], [&json!(null), &json!([])]);
    assert_eq!(bare["problem"]["code"], "no-driver");
}
