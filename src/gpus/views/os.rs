//! The GPUs as Linux lists them, with or without a driver.

use super::Sighting;
use crate::{
    Device, Source,
    exec::{
        protocol::Reply,
        records::{OsDevice, Record},
    },
    model::version::digits,
};

/// The generation that a speed such as `16.0 GT/s PCIe` stands for.
fn pcie_generation(speed: &str) -> Option<u32> {
    let rate = speed.split_whitespace().next()?.trim_end_matches(".0");
    let mut generations = ["2.5", "5", "8", "16", "32", "64", "128"].into_iter().zip(1..);
    generations.find(|(known, _)| *known == rate).map(|(_, generation)| generation)
}

/// The value after `label` in the driver's `information` file.
fn information(record: &OsDevice, label: &str) -> Option<String> {
    let value = record.information.lines().find_map(|line| line.strip_prefix(label))?.trim();
    // The driver writes question marks or "Unknown" for a GPU that it has not started.
    if value.is_empty() || value.contains('?') || value == "Unknown" {
        return None;
    }
    Some(value.to_owned())
}

fn obstacle(record: &OsDevice) -> Option<String> {
    let driver = record.driver_link.rsplit('/').next().unwrap_or_default();
    if driver.is_empty() {
        return Some("no kernel driver is bound to it".into());
    }
    if driver != "nvidia" {
        return Some(format!("it is bound to the {driver} driver"));
    }
    if information(record, "GPU Excluded:").as_deref() == Some("Yes") {
        return Some("the driver is configured to exclude it".into());
    }
    let node = record.closed_node.as_ref()?;
    Some(format!("this process may not open /dev/{node}"))
}

fn sighting(record: &OsDevice) -> Sighting {
    // A link that is down, or emulated, reports a width of 0, 63 or 255.
    let width = |text: &str| digits(text.trim()).filter(|lanes| (1..=32).contains(lanes));
    let device = Device {
        name: information(record, "Model:"),
        uuid: information(record, "GPU UUID:"),
        pci_bus_id: record.pci_bus_id.parse().ok(),
        pci_device_id: record.device.trim().strip_prefix("0x").map(|model| format!("10de:{model}")),
        numa_node: digits(record.numa_node.trim()),
        cpu_affinity: Some(record.local_cpulist.trim().to_owned()).filter(|list| !list.is_empty()),
        pcie_generation: pcie_generation(&record.current_link_speed),
        pcie_width: width(&record.current_link_width),
        pcie_max_generation: pcie_generation(&record.max_link_speed),
        pcie_max_width: width(&record.max_link_width),
        source: Source::Os,
        ..Device::default()
    };
    Sighting { device, obstacle: obstacle(record) }
}

pub(crate) fn sightings(reply: &Reply) -> Vec<Sighting> {
    let mut all = Vec::new();
    for record in &reply.records {
        if let Record::OsDevice(device) = record {
            all.push(sighting(device));
        }
    }
    all.sort_by_key(|sighting| sighting.device.pci_bus_id);
    all
}
