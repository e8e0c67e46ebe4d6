//! Several GPUs, and reading the answer of `devices`.

use super::*;
use serde_json::Value;

pub fn column(inventory: &Value, field: &str) -> Value {
    inventory["devices"].as_array().unwrap().iter().map(|device| device[field].clone()).collect()
}

pub fn mixed_on_the_bus() -> Machine {
    let machine = Machine::new(MIXED);
    machine.plug(59, "nvidia").plug(32, "nvidia").plug(7, "nvidia");
    machine
}
