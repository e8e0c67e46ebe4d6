use crate::support::*;
use cuprobe::Snapshot;
use serde_json::{Value, json};
use std::{fs, os::unix::fs::PermissionsExt};

/// Taken on a real GPU by the first release, with its identifiers replaced. It must never change.
const FIXTURE: &str = include_str!("../fixtures/snapshot-format-1.json");

fn fixture() -> Value {
    serde_json::from_str(FIXTURE).unwrap()
}

fn holding(contents: impl AsRef<[u8]>) -> Machine {
    let machine = Machine::new("").with_only(&[]).without(sim::DRIVER);
    write(machine.path("cwd/s.json"), contents);
    machine
}

fn edited(pointer: &str, value: Value) -> String {
    let mut snapshot = fixture();
    *snapshot.pointer_mut(pointer).unwrap() = value;
    format!("{snapshot:#}")
}

/// Holds that `new` has everything that `old` has.
fn assert_keeps(old: &Value, new: &Value) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| assert_keeps(value, &new[name]))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(i, item)| assert_keeps(item, &new[i]))
        }
        _ => assert_eq!(old, new),
    }
}

#[test]
fn the_first_format_opens_whole() {
    for stored in [FIXTURE, include_str!("../fixtures/snapshot-format-1-measured.json")] {
        let machine = holding(stored);
        Snapshot::read(machine.path("cwd/s.json"))
            .unwrap()
            .write(machine.path("again.json"))
            .unwrap();
        let again = serde_json::from_slice(&fs::read(machine.path("again.json")).unwrap()).unwrap();
        let mut stored: Value = serde_json::from_str(stored).unwrap();
        // They tell of the moment when it was taken.
        stored["warnings"] = json!([]);
        assert_keeps(&stored, &again);
    }
    let machine = holding(FIXTURE);
    machine.run("sm-count --snapshot s.json --arch 90a").prints("132").quietly();
    machine.var("CUPROBE_SNAPSHOT", "s.json").run("get MAX_GRID_DIM_Y").prints("65535");
}

#[test]
fn a_snapshot_replays_the_machine_anywhere() {
    let machine = Machine::new(MIXED).var("CUDA_VISIBLE_DEVICES", "0,1").var("CUPROBE_GPU", "t4");
    let mut live = machine.unset("CUPROBE_GPU").json("devices");
    let mut taken = machine.run("snapshot").json();
    taken["devices"].as_array_mut().unwrap().reverse();
    let elsewhere = holding(taken.to_string());
    for device in live["devices"].as_array_mut().unwrap() {
        (device["source"], device["sources"]) = (json!("snapshot"), json!({}));
    }
    live["devices"][0]["cluster_capacities"] = taken["devices"][1]["cluster_capacities"].clone();
    assert_eq!(elsewhere.json("devices --snapshot s.json"), live);
    elsewhere.run("sm-count --snapshot s.json").prints("114").warns("devices-differ");
    elsewhere.run("sm-count --snapshot s.json --device GPU-20").prints("48");
    elsewhere.fails("sm-count --snapshot s.json --arch 120", "no-matching-device", 4);
}

#[test]
fn the_file_is_replaced_whole_or_not_at_all() {
    let machine = Machine::new(H100);
    let file = write(machine.path("cwd/kept/s.json"), "old");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    link(&file, machine.path("cwd/s.json"));
    machine.var("SIM_FAULTS", "cuInit=999").fails("snapshot -o s.json", "driver-unusable", 4);
    machine.fails("snapshot -o gone/s.json", "write-failed", 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");

    let reader = fs::File::open(&file).unwrap();
    assert_eq!(machine.run("snapshot -o s.json").stdout, "");
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    assert_eq!(Snapshot::read(&file).unwrap().devices[0].sm_count, Some(132));
    assert_eq!(
        (
            file.metadata().unwrap().permissions().mode() & 0o777,
            entries(machine.path("cwd/kept")).len()
        ),
        (0o640, 1)
    );
}

#[test]
fn an_editor_s_or_powershell_s_copy_reads_the_same() {
    let expected = holding(FIXTURE).json("devices --snapshot s.json");
    let windows = format!("\u{feff}{}", FIXTURE.replace('\n', "\r\n"));
    let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let mut extended = fixture();
    (extended["later"], extended["devices"][0]["later"]) = (json!({"a": [1]}), json!("[[[\\\""));
    (extended["devices"][0]["source"], extended["devices"][0]["sources"]) =
        (json!("later"), json!({"a": "b"}));
    for copy in [
        wide(&windows, u16::to_le_bytes),
        wide(&windows, u16::to_be_bytes),
        windows.into_bytes(),
        FIXTURE
            .replace(": 132,", ": 132.0,")
            .replace("format\": 1,", "format\": 1.0,")
            .into_bytes(),
        extended.to_string().into_bytes(),
    ] {
        assert_eq!(holding(copy).json("devices --snapshot s.json"), expected);
    }
}

#[test]
fn text_that_cannot_be_decoded_is_refused_with_the_cause() {
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (contents, cause) in [
        (wide(FIXTURE), "UTF-16 without a byte-order mark"),
        (wide("{\"hostname\": \"é\"}"), "UTF-16 without a byte-order mark"),
        (b"{\n\"hostname\": \"\xe9\"}".to_vec(), "not valid UTF-8, at line 2"),
        ([wide("\u{feff}{\n\n"), vec![b'}']].concat(), "not valid UTF-16LE, at line 3"),
    ] {
        let error = holding(contents).fails("devices --snapshot s.json", "bad-snapshot", 2);
        assert!(mentions(&error["message"], cause) && mentions(&error["fix"], "UTF-8"), "{error}");
    }
}

/// Asks with 256 MiB of address space.
fn in_little_memory(snapshot: String) -> Run {
    holding(snapshot).shell("ulimit -v 262144; cuprobe get sm_count --snapshot s.json --device 0")
}

#[test]
#[ignore = "is slow; .ci/release runs it"]
fn a_file_of_tiny_items_is_refused_before_they_are_built() {
    let filled = |item: &str| format!("{item},").repeat(16_000_000 / (item.len() + 1)) + item;
    let empty = filled("{}");
    let attributes: String = (0..1_400_000).map(|id| format!(r#""{id:x}":1,"#)).collect();
    for (fields, limit) in [
        (format!(r#""devices":[{empty}]"#), "devices, and a snapshot may have 4096"),
        (format!(r#""hidden":[{empty}]"#), "hidden GPUs, and a snapshot may have 4096"),
        (format!(r#""devices":[{{"measurements":[{empty}]}}]"#), "objects"),
        (format!(r#""devices":[{{"cluster_capacities":[{empty}]}}]"#), "objects"),
        (format!(r#""devices":[{{"attributes":{{{attributes}"z":1}}}}]"#), "fields"),
        (format!(r#""devices":[{{"peers":[{}]}}]"#, filled("1")), "values"),
    ] {
        let run = in_little_memory(format!(r#"{{"snapshot_format":1,{fields}}}"#));
        let is_named = run.stderr.contains("[limit-exceeded]") && run.stderr.contains(limit);
        assert!(run.status == 2 && is_named, "{limit}: {run:#?}");
    }
}

#[test]
fn restoring_whole_numbers_builds_nothing_of_unknown_fields() {
    let unknown = "[[[[[[[[0]]]]]]]],".repeat(190_000) + &r#"{"":0},"#.repeat(140_000);
    let device = r#"{"ordinal":0,"sm_count":132.0}"#;
    let snapshot = format!(r#"{{"snapshot_format":1,"devices":[{device}],"later":[{unknown}0]}}"#);
    in_little_memory(snapshot).prints("132");
}

#[test]
fn the_most_devices_and_the_fullest_real_file_open() {
    let many = |count: usize| {
        let devices = (0..count).map(|ordinal| json!({"ordinal": ordinal, "sm_count": 132}));
        json!({"snapshot_format": 1, "devices": devices.collect::<Value>()}).to_string()
    };
    in_little_memory(many(4096)).prints("132");
    holding(many(4097)).fails("devices --snapshot s.json", "limit-exceeded", 2);

    for stored in [FIXTURE, include_str!("../fixtures/snapshot-format-1-measured.json")] {
        let mut device = serde_json::from_str::<Value>(stored).unwrap()["devices"][0].take();
        let first = device.to_string();
        device["ordinal"].take();
        let copy = format!(",{device}");
        let copies = copy.repeat((16 << 20) / copy.len() - 2);
        in_little_memory(format!(r#"{{"snapshot_format":1,"devices":[{first}{copies}]}}"#))
            .prints("132");
    }
}

#[test]
fn a_file_that_cannot_be_true_is_refused_with_the_place() {
    let twice = json!([fixture()["devices"][0], fixture()["devices"][0]]);
    for (contents, code, place) in [
        (FIXTURE.lines().take(20).collect::<Vec<_>>().join("\n"), "bad-snapshot", "line 20"),
        (String::new(), "bad-snapshot", "JSON object"),
        (r#"{"format": 1, "devices": []}"#.into(), "bad-snapshot", "snapshot_format"),
        (r#"{"devices": 5, "snapshot_format": 2}"#.into(), "bad-snapshot", "snapshot_format is 2"),
        (edited("/devices", json!([])), "bad-snapshot", "devices is empty"),
        (edited("/devices", json!([{}])), "bad-snapshot", "devices[0].name is absent"),
        (edited("/devices/0/fp32_cores", json!(7)), "bad-snapshot", "devices[0].fp32_cores"),
        (edited("/devices", twice), "bad-snapshot", "devices[1].ordinal"),
        (edited("/devices/0/sm_count", json!(0)), "bad-snapshot", "devices[0].sm_count is 0"),
        (
            edited("/devices/0/sm_count", json!(133)),
            "bad-snapshot",
            "devices[0].sm_count disagrees",
        ),
        (edited("/devices/0/sm_count", json!(-1)), "bad-snapshot", "at line"),
        (edited("/devices/0/sm_count", json!(131.5)), "bad-snapshot", "at line"),
        (
            FIXTURE.replace(r#""sm_count": 132"#, r#""sm_count": 1, "sm_count": 132"#),
            "bad-snapshot",
            "sm_count is given twice",
        ),
        (edited("/devices/0/arch", json!("sm_80")), "bad-snapshot", "devices[0].arch"),
        (edited("/devices/0/compute_capability", json!("90")), "bad-snapshot", "at line"),
        (format!("{{\"later\":\n{}", "[".repeat(64)), "limit-exceeded", "64 levels at line 2"),
        (format!("{FIXTURE}{}", " ".repeat(16 << 20)), "limit-exceeded", "16 MiB"),
    ] {
        let message =
            holding(contents).fails("sm-count --snapshot s.json", code, 2)["message"].clone();
        assert!(mentions(&message, "s.json: ") && mentions(&message, place), "{message}");
    }
    holding("").fails("sm-count --snapshot /dev/zero", "limit-exceeded", 2);
    holding("").fails("sm-count --snapshot gone.json", "bad-snapshot", 2);
}

#[test]
fn identifiers_and_passing_values_are_no_difference() {
    let machine = holding(FIXTURE);
    let mut other = fixture();
    other["hostname"] = json!("other");
    let device = &mut other["devices"][0];
    (device["uuid"], device["pci_bus_id"]) = (json!(uuid("GPU", 9)), json!("0000:99:00.0"));
    (device["free_memory_bytes"], device["pcie_generation"]) = (json!(5), json!(1));
    device["attributes"]["PCI_BUS_ID"] = json!(153);
    write(machine.path("cwd/t.json"), other.to_string());
    machine.run("diff s.json t.json").prints("All 2 machines are alike.");
    machine.fails("diff s.json", "bad-param", 2);
    machine.fails("diff s.json gone.json", "bad-snapshot", 2);
}

#[test]
fn equal_nodes_are_grouped_and_the_odd_ones_pointed_out() {
    let machine = holding("");
    let node = |name: &str, gpus: usize, change: &dyn Fn(&mut Value)| {
        let mut snapshot = fixture();
        let numbered = |ordinal| {
            let mut device = fixture()["devices"][0].clone();
            device["ordinal"] = json!(ordinal);
            device
        };
        snapshot["devices"] = (0..gpus).map(numbered).collect();
        change(&mut snapshot);
        write(machine.path("cwd").join(name), snapshot.to_string());
    };
    node("narrow", 4, &|s| {
        [1, 3].into_iter().for_each(|i| s["devices"][i]["pcie_width"] = json!(8))
    });
    ["a", "b", "c"].into_iter().for_each(|name| node(name, 4, &|_| {}));
    node("short", 3, &|s| s["versions"]["driver_release"] = json!("570.1"));

    let run = machine.run("diff narrow a short b c --json");
    let release = &fixture()["versions"]["driver_release"];
    let groups = json!([
        {"files": ["a", "b", "c"], "differences": []},
        {"files": ["narrow"], "differences": [{"field": "pcie_width", "devices": [1, 3], "expected": 16, "found": 8}]},
        {"files": ["short"], "differences": [
            {"field": "device_count", "devices": [], "expected": 4, "found": 3},
            {"field": "versions.driver_release", "devices": [], "expected": release, "found": "570.1"},
        ]},
    ]);
    assert_eq!((run.status, &run.json()["groups"]), (1, &groups));
    assert!(
        machine
            .run("diff a narrow")
            .stdout
            .contains("Different: narrow\n  device 1,3: pcie_width  16  ->  8")
    );
}
