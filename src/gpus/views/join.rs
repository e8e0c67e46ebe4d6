//! Joins the views by UUID or PCI address, never by position.

use super::{Sighting, nvml::is_shared_with_instances};
use crate::{Device, HiddenGpu, Source, base::text::quote, model::device::id::uuid_digits};

enum Relation {
    Same,
    /// The same board, of which the device is only a share, or might be.
    Board,
    Unrelated,
}

fn relation(device: &Device, seen: &Sighting) -> Relation {
    let other = &seen.device;
    let same_uuid = device
        .uuid
        .as_ref()
        .zip(other.uuid.as_ref())
        .map(|(a, b)| uuid_digits(a) == uuid_digits(b));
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

/// Adds to `device` what the other views know of it. Earlier sightings win.
pub(crate) fn enrich(device: &mut Device, sightings: &[Sighting]) {
    for seen in sightings {
        match relation(device, seen) {
            Relation::Same => {
                if seen.device.mig == Some(true) {
                    device.mig = Some(true);
                    device.uuid.clone_from(&seen.device.uuid);
                }
                // Under MPS a process may have fewer SMs than NVML's core count is for.
                let fits =
                    |cores: u32| device.sm_count.is_some_and(|sms| cores.is_multiple_of(sms));
                let take_cores = seen.device.fp32_cores.is_some_and(fits)
                    && device.attributes.get("MPS_ENABLED") != Some(&1);
                device.fill_from(&seen.device, |field| match field {
                    "sm_count" | "fp32_tflops" | "memory_bandwidth_gb_per_s" => false,
                    "fp32_cores" => take_cores,
                    _ => true,
                });
                // The compute mode can change at any time, and NVML's answer is never cached.
                device.attributes.extend(seen.device.attributes.clone());
            }
            Relation::Board => device.fill_from(&seen.device, is_shared_with_instances),
            Relation::Unrelated => {}
        }
    }
    device.derive_facts();
}

/// The GPUs that the other views show and CUDA does not, each once.
pub(crate) fn hidden(
    visible: &[Device],
    sightings: &[Sighting],
    variable: Option<&str>,
) -> Vec<HiddenGpu> {
    let mut hidden: Vec<(Device, Option<String>)> = Vec::new();
    for seen in sightings {
        let covers = |device: &Device| !matches!(relation(device, seen), Relation::Unrelated);
        if visible.iter().any(covers) {
            continue;
        }
        let same_board = |device: &Device| device.mig != Some(true) && covers(device);
        match hidden.iter_mut().find(|(device, _)| same_board(device)) {
            Some((device, obstacle)) => {
                device.fill_from(&seen.device, |_| true);
                *obstacle = obstacle.take().or_else(|| seen.obstacle.clone());
            }
            None => hidden.push((seen.device.clone(), seen.obstacle.clone())),
        }
    }
    let describe = |(device, obstacle): (Device, Option<String>)| {
        let by_variable =
            || variable.map(|list| format!("CUDA_VISIBLE_DEVICES={} leaves it out", quote(list)));
        let reason = obstacle.or_else(by_variable).unwrap_or_else(|| {
            match device.mig {
                Some(true) => {
                    "CUDA shows a process only some MIG instances; name it in CUDA_VISIBLE_DEVICES"
                }
                _ => "CUDA does not list it",
            }
            .to_owned()
        });
        HiddenGpu::new(device, reason)
    };
    hidden.into_iter().map(describe).collect()
}
