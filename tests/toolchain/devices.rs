//! `devices`, by the routes that compile a probe.

use crate::support::{devices::*, *};
use serde_json::json;

#[test]
fn a_device_has_every_field_even_with_no_compiler() {
    let machine = Machine::new(H100).recognisable();
    let expected = json!({
        "ordinal": 0, "name": "NVIDIA H100 80GB HBM3", "uuid": uuid("GPU", 1), "mig": false,
        "pci_bus_id": "0000:01:00.0", "pci_device_id": "10de:2330",
        "compute_capability": "9.0", "arch": "sm_90", "family": "Hopper",
        "sm_count": 132, "fp32_cores": 16896, "concurrent_threads": 270_336,
        "clock_mhz": 1980, "memory_clock_mhz": 2619, "memory_bus_bits": 5120,
        "memory_bandwidth_gb_per_s": 3352.3, "fp32_tflops": 66.9,
        "total_memory_bytes": 85_017_493_504u64, "free_memory_bytes": 85_017_493_503u64,
        "nvml_total_memory_bytes": 85_018_542_080u64, "l2_cache_bytes": 52_428_800,
        "max_threads_per_sm": 2048, "max_blocks_per_sm": 32, "registers_per_sm": 65536,
        "shared_memory_per_sm_bytes": 233_472, "shared_memory_per_block_optin_bytes": 232_448,
        "numa_node": 1, "cpu_affinity": "1-4", "peers": [],
        "pcie_generation": 4, "pcie_width": 8, "pcie_max_generation": 5, "pcie_max_width": 16,
    });
    for (machine, source) in [(machine.clone(), "nvcc"), (machine.with_only(&[]), "driver")] {
        let inventory = machine.json("devices");
        let device = &inventory["devices"][0];
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&device[field], value, "{field}");
        }
        let sources = &device["sources"];
        assert_eq!(
            [&device["source"], &sources["numa_node"], &sources["free_memory_bytes"]],
            [source, "os", "nvml"]
        );
        assert_eq!(
            [&device["attributes"]["WARP_SIZE"], &device["attributes"]["ATTRIBUTE_250"]],
            [32, 7]
        );
        assert_eq!(inventory["warnings"], json!([]));
    }
    assert_eq!(machine.calls("cuDevicePrimaryCtxRetain"), 0);
    assert!(machine.run("devices").stdout.contains("132 SMs, 16896 FP32 cores"));
}

#[test]
fn each_route_gives_the_fields_that_it_can_know() {
    let machine = mixed_on_the_bus().with_simulated_runtime();
    let [driver, runtime, nvml, os] = ["driver", "runtime", "nvml", "os"].map(|via| {
        let inventory = machine.json(&format!("devices --via {via}"));
        assert_eq!(column(&inventory, "source"), json!([via, via, via]));
        inventory
    });
    for field in ["ordinal", "uuid", "pci_bus_id", "attributes", "total_memory_bytes", "peers"] {
        assert_eq!(column(&driver, field), column(&runtime, field));
    }
    assert_eq!(column(&nvml, "sm_count"), json!([170, 48, 114]));
    assert_eq!(column(&nvml, "cpu_affinity")[0], "7-8,71-72");
    assert_eq!(column(&os, "uuid"), column(&nvml, "uuid"));
    for unknown in
        [column(&nvml, "ordinal"), column(&nvml, "total_memory_bytes"), column(&os, "sm_count")]
    {
        assert_eq!(unknown, json!([null, null, null]));
    }
}

#[test]
fn versions_say_whether_driver_and_toolkit_go_together() {
    let machine = Machine::new(H100).with_toolkit(&kit::root("13.5"));
    for (driver, supported, ptx) in
        [("13050", true, true), ("13040", true, false), ("12090", false, false)]
    {
        let versions = machine.var("SIM_VERSION", driver).json("devices")["versions"].clone();
        assert_eq!([&versions["supported"], &versions["ptx_supported"]], [supported, ptx]);
        assert_eq!(
            [&versions["nvcc"], &versions["runtime"], &versions["driver_release"]],
            ["13.5.37", "13.5", "580.178.04"]
        );
    }
}
