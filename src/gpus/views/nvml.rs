//! The GPUs as NVML lists them. Its order is not CUDA's, so it gives no ordinals.

use super::Sighting;
use crate::{
    Capability, Device, Source,
    base::text::join,
    exec::{
        protocol::Reply,
        records::{NvmlDevice, Record},
    },
    model::{arch::table, device::attributes::positive},
};

/// Facts of the board, which a MIG instance shares with its parent.
pub(super) fn is_shared_with_instances(field: &str) -> bool {
    let shared =
        ["compute_capability", "clock_mhz", "memory_clock_mhz", "numa_node", "cpu_affinity"];
    field.starts_with("pci") || shared.contains(&field)
}

/// Writes ascending CPU numbers as `0-15,32-47`.
fn cpu_list(cpus: &[u32]) -> Option<String> {
    if cpus.is_empty() {
        return None;
    }
    let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Some(join(ranges, ","))
}

/// NVML counts SMs only for MIG instances; for a whole GPU they follow from its cores.
fn sm_count_from_cores(cores: Option<u32>, capability: Option<Capability>) -> Option<u32> {
    let cores = cores?;
    let per_sm = table::facts(capability?)?.fp32_cores_per_sm?;
    if cores % per_sm == 0 { Some(cores / per_sm) } else { None }
}

/// Writes NVML's packed ids as `vendor:device`.
fn pci_device_id(packed: u32) -> Option<String> {
    if packed == 0 {
        return None;
    }
    Some(format!("{:04x}:{:04x}", packed & 0xffff, packed >> 16))
}

fn device(record: &NvmlDevice, mig: bool) -> Device {
    let number = |value: Option<i64>| value.and_then(positive::<u32>).filter(|n| *n != u32::MAX);
    let capability = record.capability.and_then(|(major, minor)| {
        Capability::checked(major.try_into().ok()?, minor.try_into().ok()?)
    });
    let cores = number(record.cores);
    let total = record.total_bytes.and_then(positive::<u64>);
    let free = record.free_bytes.and_then(|free| u64::try_from(free).ok());
    Device {
        name: record.name.clone(),
        uuid: record.uuid.clone(),
        mig: Some(mig),
        pci_bus_id: record.pci_bus_id.as_ref().and_then(|id| id.parse().ok()),
        pci_device_id: record.device_and_vendor.and_then(pci_device_id),
        compute_capability: capability,
        sm_count: number(record.sm_count).or(sm_count_from_cores(cores, capability)),
        fp32_cores: cores,
        clock_mhz: number(record.clock_mhz),
        memory_clock_mhz: number(record.memory_clock_mhz),
        memory_bus_bits: number(record.memory_bus_bits),
        nvml_total_memory_bytes: total,
        free_memory_bytes: if total.is_some() { free } else { None },
        cpu_affinity: cpu_list(&record.cpus),
        pcie_generation: number(record.pcie_generation),
        pcie_width: number(record.pcie_width),
        pcie_max_generation: number(record.pcie_max_generation),
        pcie_max_width: number(record.pcie_max_width),
        attributes: record
            .compute_mode
            .map(|mode| ("COMPUTE_MODE".into(), mode))
            .into_iter()
            .collect(),
        source: Source::Nvml,
        ..Device::default()
    }
}

pub(crate) fn sightings(reply: &Reply) -> Vec<Sighting> {
    let mut all = Vec::new();
    let mut parent = Device::default();
    for record in &reply.records {
        let (mut device, split) = match record {
            Record::NvmlDevice(record) => {
                parent = device(record, false);
                (parent.clone(), record.split)
            }
            Record::NvmlInstance(record) => (device(record, true), false),
            _ => continue,
        };
        device.fill_from(&parent, &is_shared_with_instances);
        device.derive_facts();
        let obstacle =
            split.then(|| "it is in MIG mode, so only its instances can be used".to_owned());
        all.push(Sighting { device, obstacle });
    }
    all
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpus_are_listed_as_taskset_takes_them() {
        assert_eq!(super::cpu_list(&[0, 1, 2, 5, 63, 64]).unwrap(), "0-2,5,63-64");
        assert_eq!(super::cpu_list(&[]), None);
    }
}
