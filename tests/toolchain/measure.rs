//! `measure` around its kernels, which only a GPU can run: a launcher here prints samples in their place.

use crate::support::*;
use serde_json::json;
use std::fs;

/// Each named figure gets samples of 2 ms at 1500 MHz, and the probe with `fp32` then runs `after`.
fn with_samples(after: &str) -> Machine {
    let machine = Machine::new(H100);
    let body = format!(
        r#"case $2 in cuda|GPU-*) exec "$@";; esac; shift
        say() {{ echo "@cuprobe {{\"record\":\"value\",\"name\":\"$1\",\"value\":$2}}"; }}
        for name; do say $name [2,2.1,1.9]; say $name.work 8e10; say $name.mhz [1500,1500,1500]; done
        case $1 in fp32) {after};; esac"#
    );
    machine.var("CUPROBE_LAUNCHER", script(machine.path("launcher"), &body))
}

#[test]
fn a_subset_is_measured_with_peaks_at_its_clock_and_warnings() {
    let machine = with_samples(":").var("SIM_PROCESSES", "2").var("SIM_THROTTLE", "64");
    let answer = machine.json("measure fp64,fp32 --html page.html");
    let fp32 = &answer["measurements"][0];
    assert_eq!(
        ["name", "value", "unit", "spread", "peak", "clock_mhz"].map(|field| fp32[field].clone()),
        [json!("fp32"), json!(40.0), json!("TFLOP/s"), json!(0.05), json!(50.688), json!(1500.0)]
    );
    assert_eq!(answer["measurements"].as_array().unwrap().len(), 2);
    for cause in ["other processes", "overheating", "1500 MHz"] {
        assert!(mentions(&answer["warnings"], cause), "{cause}");
    }
    assert!(fs::read_to_string(machine.path("cwd/page.html")).unwrap().contains("78.9%"));
    let unwritten = machine.run("measure fp32 --html missing/page.html");
    assert!(unwritten.status == 1 && unwritten.stdout.contains("40.0 TFLOP/s"), "{unwritten:#?}");
}

#[test]
fn a_probe_whose_check_fails_gives_no_figure() {
    let machine = with_samples("echo 'fp32: the result is wrong' >&2; exit 1");
    machine.fails("measure fp32", "probe-failed", 1);
    let run = machine.run("measure fp32 launch --json");
    let figures = &run.json()["measurements"];
    assert!(run.status == 1 && figures[0]["value"].is_null() && figures[1]["value"].is_number());
    assert!(mentions(&figures[0]["note"], "the result is wrong"));
}
