//! Joins the views by UUID or PCI address, never by position.

use super::{Sighting, nvml::is_shared_with_instances};
use crate::{Device, HiddenGpu, Source, base::text::quote, model::device::id::uuid_digits};

/// What a sighting is to a device.
enum Relation {
    Same,
    /// The same board, of which the device is only a share, or might be.
    Board,
    Unrelated,
}

fn relation(device: &Device, seen: &Sighting) -> Relation {
    let other = &seen.device;
    let same_uuid = match (&device.uuid, &other.uuid) {
        (Some(ours), Some(theirs)) => Some(uuid_digits(ours) == uuid_digits(theirs)),
        _ => None,
    };
    let same_address = device.pci_bus_id.is_some() && device.pci_bus_id == other.pci_bus_id;
    // An old driver gives a MIG instance its parent's UUID.
    let is_split = other.source == Source::Nvml && seen.obstacle.is_some();
    let whole = device.mig != Some(true) && other.mig != Some(true) && !is_split;
    match same_uuid {
        Some(true) if whole || other.mig == Some(true) => Relation::Same,
        None if same_address && whole => Relation::Same,
        _ if other.mig != Some(true) && (same_address || same_uuid == Some(true)) => {
            Relation::Board
        }
        _ => Relation::Unrelated,
    }
}

/// Fills in `device` from another view of the very same one.
fn merge(device: &mut Device, seen: &Device) {
    if seen.mig == Some(true) {
        device.mig = Some(true);
        device.uuid.clone_from(&seen.uuid);
    }
    // Under MPS a process may have fewer SMs than NVML's core count is for.
    let is_under_mps = device.attributes.get("MPS_ENABLED") == Some(&1);
    let cores_fit = match (seen.fp32_cores, device.sm_count) {
        (Some(cores), Some(sm_count)) => cores.is_multiple_of(sm_count),
        _ => false,
    };
    device.fill_from(seen, &|field| match field {
        "sm_count" | "fp32_tflops" | "memory_bandwidth_gb_per_s" => false,
        "fp32_cores" => cores_fit && !is_under_mps,
        _ => true,
    });
    // The compute mode can change at any time, and NVML's answer is never cached.
    device.attributes.extend(seen.attributes.clone());
}

/// Adds to `device` what the other views know of it. Earlier sightings win.
pub(crate) fn enrich(device: &mut Device, sightings: &[Sighting]) {
    for seen in sightings {
        match relation(device, seen) {
            Relation::Same => merge(device, &seen.device),
            Relation::Board => device.fill_from(&seen.device, &is_shared_with_instances),
            Relation::Unrelated => continue,
        }
        // NVML's width is limited by the slot.
        if seen.device.source == Source::Os && seen.device.pcie_max_width.is_some() {
            device.pcie_max_width = None;
            device.fill_from(&seen.device, &|field| field == "pcie_max_width");
        }
    }
    device.derive_facts();
}

/// The GPUs that the other views show and CUDA does not, each once. `variable` is the value of
/// `CUDA_VISIBLE_DEVICES`.
pub(crate) fn hidden(
    visible: &[Device],
    sightings: &[Sighting],
    variable: Option<&str>,
) -> Vec<HiddenGpu> {
    let mut hidden: Vec<Sighting> = Vec::new();
    for seen in sightings {
        let covers = |device: &Device| !matches!(relation(device, seen), Relation::Unrelated);
        if visible.iter().any(covers) {
            continue;
        }
        let same_board = |device: &Device| device.mig != Some(true) && covers(device);
        let Some(earlier) = hidden.iter_mut().find(|earlier| same_board(&earlier.device)) else {
            hidden.push(seen.clone());
            continue;
        };
        earlier.device.fill_from(&seen.device, &|_| true);
        if earlier.obstacle.is_none() {
            earlier.obstacle.clone_from(&seen.obstacle);
        }
    }
    let describe = |seen: Sighting| {
        let reason = why_hidden(&seen, variable);
        HiddenGpu::new(seen.device, reason)
    };
    hidden.into_iter().map(describe).collect()
}

fn why_hidden(seen: &Sighting, variable: Option<&str>) -> String {
    if let Some(obstacle) = &seen.obstacle {
        obstacle.clone()
    } else if let Some(list) = variable {
        format!("CUDA_VISIBLE_DEVICES={} leaves it out", quote(list))
    } else if seen.device.mig == Some(true) {
        "CUDA shows a process only some MIG instances; name it in CUDA_VISIBLE_DEVICES".into()
    } else {
        "CUDA does not list it".into()
    }
}
