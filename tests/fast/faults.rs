//! Bad requests and broken machines get a code, a cause and a fix, and never a number.

use crate::support::*;
use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

#[test]
fn bad_requests_are_refused_before_any_contact() {
    let machine = Machine::new(H100);
    for arch in ["''", "12", "8,6", "'90;touch x'", "80a"] {
        machine.fails(&format!("sm-count --arch {arch}"), "bad-arch", 2);
    }
    let options = ["--device -1", "--device ''", "--device first", "--timeout 0", "--timeout -1"];
    for option in options.iter().chain(&["--timeout nan", "--via air", "--nvcc ''", "--colour"]) {
        machine.fails(&format!("sm-count {option}"), "bad-param", 2);
    }
    assert!(mentions(&machine.fails("-v sm-count", "bad-param", 2)["fix"], "after the command"));
    assert_eq!(machine.calls(""), 0);
    let run = machine.run("sm-count --arch 12");
    assert_eq!((run.stdout.as_str(), run.stderr.lines().count()), ("", 2));
}

#[test]
fn a_missing_device_lists_those_that_exist() {
    let error = Machine::new(MIXED).fails("sm-count --device 3", "no-matching-device", 4);
    assert!(mentions(&error["evidence"], "device 2 (NVIDIA GeForce RTX 5090, sm_120)"));
}

#[test]
fn each_start_up_status_gets_its_code() {
    let machine = Machine::new(H100);
    for (status, code, name) in [
        (34, "stub-driver", "CUDA_ERROR_STUB_LIBRARY"),
        (100, "no-device", "CUDA_ERROR_NO_DEVICE"),
        (802, "fabric-not-ready", "CUDA_ERROR_SYSTEM_NOT_READY"),
        (803, "driver-mismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        (804, "forward-compat-unsupported", "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"),
        (999, "driver-unusable", "CUDA_ERROR_UNKNOWN"),
        (1, "driver-unusable", "CUDA_ERROR_INVALID_VALUE"),
    ] {
        let error =
            machine.var("SIM_FAULTS", format!("cuInit={status}")).fails("sm-count", code, 4);
        let description = error["cuda"]["description"].as_str().unwrap();
        let whole = format!("cuInit returned driver error {status} ({name}): {description}");
        assert!(mentions(&error["message"], &whole), "{error}");
    }
    let unknown = machine.var("SIM_FAULTS", "cuInit=4321").fails("sm-count", "driver-unusable", 4);
    assert!(unknown["cuda"]["name"].is_null() && unknown["cuda"]["number"] == 4321);
    machine.without(sim::DRIVER).fails("sm-count", "no-driver", 4);
}

#[test]
fn a_variable_that_hides_every_gpu_is_named() {
    let machine = Machine::new(H100);
    for list in ["", "-1", "all", "5,0", "0,0"] {
        machine.var("CUDA_VISIBLE_DEVICES", list).fails("sm-count", "devices-hidden", 4);
    }
    machine.var("CUDA_VISIBLE_DEVICES", "0,5").run("sm-count").prints("132");
}

#[test]
fn stray_and_non_utf8_output_is_ignored() {
    let noisy = "cuInit=noise,cuDeviceGetAttribute=noise,cuDeviceGetName=noise";
    let machine = Machine::new(H100).var("SIM_FAULTS", noisy);
    let machine = machine.var("SIM_NAME", OsStr::from_bytes(b"a \"GPU\"\\\n\xff"));
    machine.run("sm-count").prints("132");
    assert_eq!(machine.json("sm-count")["name"], "a \"GPU\"\\\n\u{fffd}");
}

#[test]
fn a_reported_zero_is_not_a_count() {
    Machine::new("Odd,sms=0").fails("sm-count", "value-unknown", 4);
}

#[test]
fn a_lost_gpu_costs_only_its_own_answer() {
    let machine = Machine::new(&format!("Lost,cc=80,lost=1;{H100}"));
    machine.run("sm-count --device 1").prints("132");
    machine.fails("sm-count --device 0", "driver-unusable", 4);
    machine.fails("sm-count --arch 80 --pick max", "driver-unusable", 4);
    machine.run("sm-count --arch 90").prints("132").warns("driver-unusable");
    assert_eq!(machine.run("devices").stderr.matches("device 0 does not answer").count(), 1);
}

#[test]
fn a_result_that_cannot_be_written_is_a_failure() {
    let run = Machine::new(H100).shell("cuprobe sm-count --via driver >/dev/full");
    assert!(run.status == 1 && run.stderr.contains("write-failed"), "{run:?}");
}
