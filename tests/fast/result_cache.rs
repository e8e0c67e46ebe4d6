use crate::support::{result_cache::*, *};
use std::fs;

const GPU: &str = "sys/bus/pci/devices/0000:01:00.0";

/// Removes a directory's identity and keeps its contents, as unplugging or reloading does.
fn make_anew(machine: &Machine, dir: &str) {
    let (dir, old) =
        (machine.path("root").join(dir), tempfile::tempdir_in(machine.path("")).unwrap().keep());
    fs::rename(&dir, &old).unwrap();
    fs::create_dir(&dir).unwrap();
    for entry in entries(old) {
        fs::rename(&entry, dir.join(entry.file_name().unwrap())).unwrap();
    }
}

#[test]
fn each_change_of_the_machine_misses_the_cache() {
    let machine = Machine::new(H100).recognisable();
    let shadow = machine.path("shadow");
    let machine = machine.prepend("LD_LIBRARY_PATH", &shadow);
    let file = |path: &str| drop(machine.system_file(path, "other"));
    let changes: [(&str, &dyn Fn()); 12] = [
        ("host", &|| file("proc/sys/kernel/hostname")),
        ("boot", &|| file("proc/sys/kernel/random/boot_id")),
        ("driver version", &|| file("proc/driver/nvidia/version")),
        ("module reloaded", &|| make_anew(&machine, "sys/module/nvidia")),
        ("card replugged", &|| make_anew(&machine, GPU)),
        ("card model", &|| file(&format!("{GPU}/device"))),
        ("card added", &|| _ = machine.plug(2, "nvidia")),
        ("node closed", &|| fs::remove_file(machine.path("root/dev/nvidia2")).unwrap()),
        ("capability opened", &|| file("dev/nvidia-caps/nvidia-cap30")),
        ("loader cache", &|| file("etc/ld.so.cache")),
        ("library added", &|| sim::build(sim::DRIVER, &shadow, &[])),
        ("library replaced", &|| kit::replace(&shadow.join(sim::DRIVER))),
    ];
    assert!(probes(&machine, "--via driver"));
    for (what, change) in changes {
        assert!(!probes(&machine, "--via driver"), "before {what}");
        change();
        assert!(probes(&machine, "--via driver"), "after {what}");
    }
}

#[test]
fn each_variable_that_changes_cuda_s_view_misses_the_cache() {
    let machine = Machine::new(H100).recognisable();
    assert!(probes(&machine, "--via driver"));
    sim::build(sim::NVML, &machine.path("shim"), &[]);
    let shim = machine.path("shim").join(sim::NVML);
    let preloading = machine.var("LD_PRELOAD", &shim);
    for changed in [
        machine.var("CUDA_VISIBLE_DEVICES", "0"),
        machine.var("CUDA_DEVICE_ORDER", "PCI_BUS_ID"),
        machine.var("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "50"),
        machine.prepend("LD_LIBRARY_PATH", "/elsewhere"),
        machine.var("LD_PRELOAD", "libm.so.6"),
        preloading.clone(),
    ] {
        assert_eq!(
            [probes(&changed, "--via driver"), probes(&changed, "--via driver")],
            [true, false]
        );
    }
    kit::replace(&shim);
    assert!(probes(&preloading, "--via driver"));
    machine.var("CUDA_VISIBLE_DEVICES", "").fails("sm-count --via driver", "devices-hidden", 4);
}

#[test]
fn nothing_is_cached_where_a_device_can_change_unseen() {
    let never = |machine: &Machine| {
        [probes(machine, "--via driver"), probes(machine, "--via driver")] == [true; 2]
    };
    assert!(never(&Machine::new(H100)));
    let signs = ["dev/dxg", "etc/nv_tegra_release", "tmp/nvidia-mps/control"];
    for sign in signs.into_iter().chain(["proc/driver/nvidia/capabilities/gpu0/mig/gi1/access"]) {
        let machine = Machine::new(H100).recognisable();
        probes(&machine, "--via driver");
        machine.system_file(sign, "");
        assert!(never(&machine), "{sign}");
    }
    for gpus in ["Shared,mps=1", "Slice,sms=16,id=9,parent=1"] {
        assert!(never(&Machine::new(gpus).recognisable()), "{gpus}");
    }
}

#[test]
fn free_memory_and_compute_mode_are_fresh_beside_cached_facts() {
    let machine = Machine::new(H100).recognisable();
    machine.json("devices");
    let later = machine.var("SIM_FREE", "12345").var("SIM_COMPUTE_MODE", "3");
    later.run("get free_memory_bytes").prints("12345");
    later.run("get COMPUTE_MODE").prints("3");
    later.run("get l2_cache_bytes").prints("52428800");
    assert_eq!(machine.calls("cuInit"), 1);
}

#[test]
fn an_answer_from_the_cache_says_so() {
    for question in ["sm-count", "get l2_cache_bytes", "devices"] {
        let machine = Machine::new(H100).recognisable();
        let is_cached = |more| machine.json(&format!("{question} {more}"))["cached"].as_bool();
        let answers = ["", "", "--refresh", "--no-cache", "--gpu l4"].map(is_cached);
        assert_eq!(answers, [false, true, false, false, false].map(Some), "{question}");
    }
}
