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

fn sighting(record: &OsDevice) -> Sighting {
    let information = |label: &str| {
        let value = record.information.lines().find_map(|line| line.strip_prefix(label))?.trim();
        // The driver writes question marks or "Unknown" for a GPU that it has not started.
        (!value.is_empty() && !value.contains('?') && value != "Unknown").then(|| value.to_owned())
    };
    // A link that is down, or emulated, reports a width of 0, 63 or 255.
    let width = |text: &str| digits(text.trim()).filter(|lanes| (1..=32).contains(lanes));
    let obstacle = match (record.driver_link.rsplit('/').next(), &record.closed_node) {
        (None | Some(""), _) => Some("no kernel driver is bound to it".to_owned()),
        (Some(other), _) if other != "nvidia" => Some(format!("it is bound to the {other} driver")),
        _ if information("GPU Excluded:").as_deref() == Some("Yes") => {
            Some("the driver is configured to exclude it".to_owned())
        }
        (_, node) => node.as_ref().map(|node| format!("this process may not open /dev/{node}")),
    };
    let device = Device {
        name: information("Model:"),
        uuid: information("GPU UUID:"),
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
    Sighting { device, obstacle }
}

pub(crate) fn sightings(reply: &Reply) -> Vec<Sighting> {
    let mut all: Vec<_> = (reply.records.iter())
        .filter_map(|record| match record {
            Record::OsDevice(device) => Some(sighting(device)),
            _ => None,
        })
        .collect();
    all.sort_by_key(|sighting| sighting.device.pci_bus_id);
    all
}
