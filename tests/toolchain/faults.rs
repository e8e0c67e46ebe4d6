//! Faults that are met on the way through nvcc.

use crate::support::*;
use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

#[test]
fn a_target_that_the_toolkit_lacks_is_an_error() {
    let error = Machine::new(H100).fails("sm-count --device 0 --arch 35", "arch-unsupported", 3);
    assert!(mentions(&error["evidence"], "sm_90a"));
}

#[test]
fn the_real_runtime_s_two_meanings_of_35_are_told_apart() {
    let machine = Machine::new(H100);
    machine.without(sim::DRIVER).fails("devices --via runtime", "no-driver", 4);
    let error =
        machine.var("SIM_VERSION", "11040").fails("devices --via runtime", "driver-too-old", 4);
    assert_eq!(
        [&error["cuda"]["api"], &error["cuda"]["name"]],
        ["runtime", "cudaErrorInsufficientDriver"]
    );
}

#[test]
fn a_probe_that_dies_or_floods_gives_no_number() {
    let machine = Machine::new(H100);
    for (fault, code) in
        [("crash", "probe-failed"), ("exit", "bad-output"), ("flood", "limit-exceeded")]
    {
        machine.var("SIM_FAULTS", format!("cuDeviceGetName={fault}")).fails("sm-count", code, 1);
    }
    eventually("a clean machine", || machine.is_clean());
}

#[test]
fn the_disable_switch_forbids_all_contact() {
    let machine = Machine::new(H100).recognisable();
    machine.run("sm-count").prints("132");
    let (disabled, before) = (machine.var("CUPROBE_DISABLE_GPU", "1"), machine.calls(""));
    for args in ["sm-count", "devices", "devices --via nvml", "devices --via os", "get name"] {
        disabled.fails(args, "gpu-disabled", 4);
    }
    assert_eq!(disabled.json("")["problem"]["code"], "gpu-disabled");
    assert_eq!(machine.calls(""), before);
    machine.var("CUPROBE_DISABLE_GPU", "0").run("sm-count").prints("132");
}

#[test]
fn awkward_characters_in_directories_stay_text() {
    let machine = Machine::new(H100);
    let names: [&[u8]; 6] =
        [b"a b,c", b"$(touch hit)`touch hit`", b"q\"q'q", b"line\nbreak", b"-x\\", b"\xff"];
    for name in names {
        let dir = machine.path(OsStr::from_bytes(name));
        fs::create_dir(&dir).unwrap();
        let awkward = machine.var("TMPDIR", &dir).var("CUPROBE_CACHE_DIR", dir.join("cache"));
        machine.system_file("tmp/keep", "");
        assert_eq!(awkward.json("sm-count --via nvcc")["sm_count"], 132);
        assert!(awkward.json("cache")["entries"].as_u64() > Some(0));
        assert_eq!(entries(&dir), [dir.join("cache")]);
    }
    assert!(!succeed(std::process::Command::new("find").arg(machine.path(""))).contains("/hit"));
}

#[test]
fn relative_search_paths_keep_their_meaning() {
    let machine = Machine::new(H100);
    link(&*sim::LIBRARIES, machine.path("libs"));
    link(kit::ROOT.join("bin"), machine.path("tools"));
    let relative =
        machine.without_toolkit().prepend("PATH", "../tools").var("LD_LIBRARY_PATH", "../libs");
    relative.var("TMPDIR", "../tmp").run("sm-count --via nvcc").prints("132");
}

#[test]
fn a_missing_temp_dir_is_worked_around_while_there_is_another() {
    let machine = Machine::new(H100).var("TMPDIR", "/no/such/dir");
    machine.run("sm-count --via nvcc").prints("132").warns("temp-dir-unusable");
    machine.fails("sm-count --no-cache", "temp-dir-unusable", 3);
}
