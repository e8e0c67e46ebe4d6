//! Refuses devices that cannot be true.

use crate::{ClusterCapacity, Device, Measurement};
use std::collections::HashSet;

/// Far above any GPU, and low enough that no product of two limits overflows.
const MOST_SMS: u32 = 100_000;
const MAY_BE_ZERO: [&str; 3] = ["ordinal", "numa_node", "free_memory_bytes"];

/// The error says where the first fault is, and what it is.
pub(super) fn devices(devices: &[Device]) -> Result<(), String> {
    if devices.is_empty() {
        return Err("devices is empty".into());
    }
    let mut ordinals = HashSet::new();
    for (index, device) in devices.iter().enumerate() {
        if let Some(name) = field_not_positive(device) {
            let value = device.field(name);
            return Err(format!("devices[{index}].{name} is {value}, which no GPU has"));
        }
        if let Some(fault) = contradiction(device) {
            return Err(format!("devices[{index}].{fault}"));
        }
        if let Some(ordinal) = device.ordinal
            && !ordinals.insert(ordinal)
        {
            return Err(format!("devices[{index}].ordinal is used twice"));
        }
    }
    Ok(())
}

fn field_not_positive(device: &Device) -> Option<&'static str> {
    let mut names = Device::FACTS.iter().copied().filter(|name| !MAY_BE_ZERO.contains(name));
    names.find(|name| device.field(name).as_f64().is_some_and(|value| value <= 0.0))
}

fn contradiction(device: &Device) -> Option<&'static str> {
    if device.name.is_none()
        && device.sm_count.is_none()
        && device.ordinal.is_none()
        && device.pci_bus_id.is_none()
    {
        return Some("name is absent, and so are ordinal, pci_bus_id and sm_count");
    }
    if let (Some(cores), Some(sm_count)) = (device.fp32_cores, device.sm_count)
        && cores < sm_count
    {
        return Some("fp32_cores is less than sm_count");
    }
    if device.measurements.iter().flatten().any(is_unmeasurable) {
        return Some("measurements has a value or a spread that nothing measures");
    }
    let sm_count = device.sm_count.unwrap_or(MOST_SMS);
    if device.cluster_capacities.iter().flatten().any(|row| is_overfull(row, sm_count)) {
        return Some("cluster_capacities has more blocks than the SMs can hold");
    }
    if sm_count > MOST_SMS {
        return Some("sm_count is more than any GPU has");
    }
    if let Some(sm_count) = device.sm_count
        && let Some(attribute) = device.attributes.get("MULTIPROCESSOR_COUNT")
        && i64::from(sm_count) != *attribute
    {
        return Some("sm_count disagrees with attributes.MULTIPROCESSOR_COUNT");
    }
    if let (Some(arch), Some(capability)) = (device.arch, device.compute_capability)
        && arch.capability() != capability
    {
        return Some("arch disagrees with compute_capability");
    }
    None
}

fn is_unmeasurable(measurement: &Measurement) -> bool {
    measurement.value.is_some_and(|value| value <= 0.0)
        || measurement.spread.is_some_and(|spread| spread < 0.0)
}

fn is_overfull(row: &ClusterCapacity, sm_count: u32) -> bool {
    let room = u64::from(row.blocks_per_sm) * u64::from(sm_count);
    row.clusters.iter().zip(1..).any(|(count, size)| u64::from(*count) * size > room)
}
