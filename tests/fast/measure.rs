//! What `measure` refuses, and `diff` on its figures.

use crate::support::*;
use serde_json::{Value, json};

#[test]
fn it_needs_a_known_name_and_a_real_gpu() {
    assert!(mentions(&Machine::new(H100).fails("measure fp23", "bad-param", 2)["fix"], "fp32"));
    Machine::new("").var("CUPROBE_GPU", "h100-sxm").fails("measure", "no-device", 4);
}

#[test]
fn diff_flags_a_card_only_beyond_five_percent_and_the_spread() {
    let machine = Machine::new("");
    let real: Value =
        serde_json::from_str(include_str!("../fixtures/snapshot-format-1-measured.json")).unwrap();
    let laggards = |name: &str, factor: f64, spread: f64| {
        let mut odd = real.clone();
        let figures = odd["devices"][0]["measurements"].as_array_mut().unwrap();
        let figure = figures.iter_mut().find(|one| one["name"] == name).unwrap();
        (figure["value"], figure["spread"]) =
            (json!(figure["value"].as_f64().unwrap() * factor), json!(spread));
        machine.file("usual.json", real.to_string());
        machine.file("odd.json", odd.to_string());
        let run = machine.run("diff usual.json odd.json usual.json usual.json --json");
        let found = run.json()["laggards"].as_array().unwrap().clone();
        assert_eq!(run.status, i32::from(!found.is_empty()));
        found.iter().map(|one| json!([one["file"], one["name"]])).collect::<Value>()
    };
    assert_eq!(laggards("memory_read", 0.93, 0.001), json!([["odd.json", "memory_read"]]));
    assert!(
        machine.run("diff usual.json odd.json").stdout.contains("odd.json  device 0  memory_read")
    );
    assert_eq!(laggards("latency_l2", 1.1, 0.0), json!([["odd.json", "latency_l2"]]));
    for (name, factor, spread) in [
        ("memory_read", 0.96, 0.0),
        ("memory_read", 0.93, 0.03),
        ("memory_read", 1.2, 0.0),
        ("latency_l2", 0.8, 0.0),
    ] {
        assert_eq!(laggards(name, factor, spread), json!([]), "{name} {factor}");
    }
}
