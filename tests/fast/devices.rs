use crate::support::{devices::*, *};
use serde_json::json;

const MIG: &str = "NVIDIA H100 80GB HBM3,cores=16896,bus=1,split=1;\
    NVIDIA H100 80GB HBM3 MIG 3g.40gb,sms=60,bus=1,id=161,parent=1,memory=42000000000,bus_bits=2560;\
    NVIDIA H100 80GB HBM3 MIG 1g.10gb,sms=16,bus=1,id=162,parent=1,memory=10000000000,bus_bits=640";

#[test]
fn views_in_opposite_orders_are_joined_by_identity() {
    let inventory = mixed_on_the_bus().json("devices");
    assert_eq!(column(&inventory, "arch"), json!(["sm_90", "sm_86", "sm_120"]));
    assert_eq!(column(&inventory, "compute_capability"), json!(["9.0", "8.6", "12.0"]));
    assert_eq!(column(&inventory, "fp32_cores"), json!([14592, 6144, 21760]));
    let free = json!([85_017_493_504u64 - 59, 16_000_000_000u64 - 32, 33_000_000_000u64 - 7]);
    assert_eq!(column(&inventory, "free_memory_bytes"), free);
    assert_eq!(column(&inventory, "cpu_affinity"), json!(["59-62", "32-35", "7-10"]));
    assert_eq!(inventory["hidden"], json!([]));
}

#[test]
fn nvml_s_order_is_never_taken_for_cuda_s() {
    let machine = Machine::new(MIXED);
    machine.fails("sm-count --via nvml --device 0", "no-matching-device", 4);
    machine.fails("sm-count --via nvml", "ambiguous-gpu", 2);
    machine.run("sm-count --via nvml --device 3b:00.0").prints("114");
    Machine::new(H100).run("sm-count --via nvml --device 0").prints("132");
}

#[test]
fn a_device_is_found_by_any_of_its_names() {
    let machine = Machine::new(MIXED);
    let whole = uuid("GPU", 59);
    for name in ["0", &whole, "GPU-3b", "3b3b", "0000:3B:00.0", "00000000:3B:00.0", "3b:00.0"] {
        machine.run(&format!("get sm_count --via driver --device {name}")).prints("114").quietly();
    }
    let error = machine.fails("devices --device 0000:3c:00.0", "no-matching-device", 4);
    assert!(mentions(&error["fix"], "did you mean 0000:3b:00.0"), "{error}");
    Machine::new("A,id=17;B,id=18").fails("devices --device GPU-1", "ambiguous-gpu", 2);
}

#[test]
fn get_prints_one_value_or_an_error() {
    let machine = Machine::new(&[H100, H100, H100].join(";"));
    machine.run("get compute_capability").prints("9.0").quietly();
    machine.run("get peers --device 1").prints("0,2");
    machine.run("get cpu-affinity").prints("1-2,65-66").warns("devices-differ");
    machine.run("get uuid").quietly();
    for name in ["attributes.WARP_SIZE", "warp_size", "CU_DEVICE_ATTRIBUTE_WARP_SIZE"] {
        machine.run(&format!("get {name}")).prints("32");
    }
    assert_eq!(machine.json("get free_memory_bytes")["source"], "nvml");
    machine.fails("get numa_node", "value-unknown", 4);
    assert!(mentions(
        &machine.fails("get sm_cuont", "bad-param", 2)["fix"],
        "did you mean sm_count"
    ));
}

#[test]
fn a_narrow_slot_does_not_lower_the_width_that_a_card_supports() {
    let machine = Machine::new(H100).with_only(&[]).var("SIM_SLOT_LANES", "8");
    machine.run("get pcie_max_width").prints("8");
    machine.plug(1, "nvidia");
    let fact = machine.json("get pcie_max_width");
    assert_eq!((&fact["value"], &fact["source"]), (&json!(16), &json!("os")));
}

#[test]
fn a_mig_instance_keeps_its_own_size() {
    let machine = Machine::new(MIG);
    machine.plug(1, "nvidia");
    for via in ["driver", "nvml"] {
        let inventory = machine.json(&format!("devices --via {via}"));
        assert_eq!(column(&inventory, "sm_count"), json!([60, 16]));
        assert_eq!(column(&inventory, "fp32_cores"), json!([7680, 2048]));
        assert_eq!(column(&inventory, "uuid"), json!([uuid("MIG", 161), uuid("MIG", 162)]));
        assert_eq!(column(&inventory, "free_memory_bytes")[1], 10_000_000_000u64 - 162);
        assert_eq!(column(&inventory, "pcie_max_width"), json!([16, 16]));
        assert_ne!(column(&inventory, "memory_bus_bits")[0], 5120);
    }
    machine.run(&format!("sm-count --device {}", uuid("MIG", 162))).prints("16");
    machine.fails("sm-count --device 01:00.0", "ambiguous-gpu", 2);
    let one = machine.var("CUDA_VISIBLE_DEVICES", "1").json("devices");
    assert_eq!(one["hidden"].as_array().unwrap().len(), 1);
    assert_eq!(one["hidden"][0]["uuid"], uuid("MIG", 161));
}

#[test]
fn an_instance_with_its_parent_s_uuid_does_not_get_its_parent_s_memory() {
    let machine = Machine::new(MIG).var("CUDA_VISIBLE_DEVICES", "1");
    sim::build(sim::DRIVER, &machine.path("old"), &["cuDeviceGetUuid_v2"]);
    let old = machine.prepend("LD_LIBRARY_PATH", machine.path("old"));
    old.run("get free_memory_bytes").prints(&(10_000_000_000u64 - 162).to_string());
}

#[test]
fn what_no_table_or_driver_knows_is_null() {
    let inventory = Machine::new("Future,cc=170,sms=400;Thor,cc=110,sms=20,bus_bits=0;B200,cc=100")
        .json("devices");
    assert_eq!(column(&inventory, "arch"), json!(["sm_170", "sm_110", "sm_100"]));
    assert_eq!(column(&inventory, "compute_capability")[2], "10.0");
    for field in ["family", "fp32_cores", "fp32_tflops"] {
        assert!(inventory["devices"][0][field].is_null(), "{field}");
    }
    for field in ["memory_bus_bits", "memory_clock_mhz", "memory_bandwidth_gb_per_s"] {
        assert!(inventory["devices"][1][field].is_null(), "{field}");
    }
}

#[test]
fn a_context_is_made_only_where_nvml_cannot_say_and_a_full_gpu_costs_one_field() {
    let machine = Machine::new(
        "Full,no_nvml_free=1,context=2;GB10,no_nvml_free=1,free=9000000000;Spent,free=0",
    );
    let inventory = machine.json("devices");
    assert_eq!(column(&inventory, "free_memory_bytes"), json!([null, 9_000_000_000u64, 0]));
    assert_eq!(column(&inventory, "sm_count"), json!([132, 132, 132]));
    assert!(column(&inventory, "nvml_total_memory_bytes")[1].is_null());
    assert_eq!(inventory["warnings"][0]["code"], "out-of-memory");
    assert_eq!(machine.calls("cuDevicePrimaryCtxRetain"), 2);
}

#[test]
fn a_missing_or_failing_library_costs_only_its_own_fields() {
    let machine = mixed_on_the_bus();
    let crashing = machine.var("SIM_FAULTS", "nvmlDeviceGetUUID=crash");
    let mismatched = machine.var("SIM_FAULTS", "nvmlInit_v2=18");
    for (machine, said) in
        [(machine.without(sim::NVML), sim::NVML), (crashing, "NVML"), (mismatched, "nvmlInit_v2")]
    {
        let inventory = machine.json("devices");
        assert_eq!(column(&inventory, "free_memory_bytes")[1], 16_000_000_000u64 - 32);
        assert_eq!(column(&inventory, "numa_node"), json!([1, 0, 1]));
        assert!(mentions(&inventory["warnings"], said), "{}", inventory["warnings"]);
    }
    machine.without(sim::NVML).fails("devices --via nvml", "library-missing", 4);

    sim::build(
        sim::DRIVER,
        &machine.path("old"),
        &["cuDeviceTotalMem_v2", "cuDeviceCanAccessPeer"],
    );
    let inventory = machine.prepend("LD_LIBRARY_PATH", machine.path("old")).json("devices");
    for (field, entry) in
        [("total_memory_bytes", "cuDeviceTotalMem_v2"), ("peers", "cuDeviceCanAccessPeer")]
    {
        assert_eq!(column(&inventory, field), json!([null, null, null]));
        assert!(mentions(&inventory["warnings"], entry));
    }
    assert_eq!(column(&inventory, "sm_count"), json!([114, 48, 170]));
}

#[test]
fn hidden_gpus_are_shown_with_the_reason() {
    let machine = mixed_on_the_bus().var("CUDA_VISIBLE_DEVICES", "0,1");
    machine.plug(100, "vfio-pci").plug(101, "nvidia");
    std::fs::remove_file(machine.path("root/dev/nvidia101")).unwrap();
    let hidden = machine.json("devices")["hidden"].clone();
    assert_eq!(hidden.as_array().unwrap().len(), 3);
    assert_eq!(hidden[0]["name"], "NVIDIA GeForce RTX 5090");
    for (index, why) in
        ["CUDA_VISIBLE_DEVICES=0,1", "vfio-pci", "/dev/nvidia101"].iter().enumerate()
    {
        assert!(mentions(&hidden[index]["reason"], why), "{hidden}");
    }
    let error = machine.var("CUDA_VISIBLE_DEVICES", "").fails("devices", "devices-hidden", 4);
    assert!(mentions(&error["evidence"], "RTX A4000"));
}

#[test]
fn the_os_lists_gpus_with_no_driver() {
    let machine = Machine::new("").without(sim::DRIVER).without(sim::NVML).with_only(&[]);
    machine.fails("devices --via os", "no-device", 4);
    machine.plug(3, "nouveau");
    machine.system_file("sys/bus/pci/devices/0000:03:00.0/numa_node", "-1\n");
    machine.system_file("sys/bus/pci/devices/0000:03:00.1/vendor", "0x10de\n");
    machine.system_file("sys/bus/pci/devices/0000:03:00.1/class", "0x040300\n");
    let inventory = machine.json("devices --via os");
    assert_eq!(
        [column(&inventory, "pci_bus_id"), column(&inventory, "numa_node")],
        [json!(["0000:03:00.0"]), json!([null])]
    );
    assert!(mentions(&machine.fails("devices", "no-driver", 4)["evidence"], "nouveau"));
}

#[test]
fn sixteen_gpus_cost_no_more_processes_and_linearly_many_calls() {
    let cost = |count: usize| {
        let machine = Machine::new(&vec![H100; count].join(";"));
        let run = machine.run("devices --via driver --json -v");
        assert_eq!(column(&run.json(), "sm_count"), json!(vec![132; count]));
        // Peer access is a fact about each pair, and cannot take fewer calls.
        assert_eq!(machine.calls("cuDeviceCanAccessPeer"), count * (count - 1));
        (run.stderr.lines().count(), machine.calls("") - count * (count - 1))
    };
    let (one, sixteen) = (cost(1), cost(16));
    assert_eq!(sixteen.0, one.0);
    assert!(sixteen.1 <= 16 * one.1, "{one:?} {sixteen:?}");
}
