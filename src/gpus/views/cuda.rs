//! The GPUs as the driver API or the runtime API lists them.

use crate::{
    Api, Device, Error, Source,
    base::error::Result,
    exec::{
        protocol::Reply,
        records::{CudaDevice, Record},
    },
    gpus::failure,
    host::env::Env,
    model::device::{
        attributes::{MPS_ENABLED, positive},
        id::format_uuid,
    },
};

fn records(reply: &Reply) -> impl Iterator<Item = &CudaDevice> {
    reply.records.iter().filter_map(|record| match record {
        Record::CudaDevice(device) => Some(device),
        _ => None,
    })
}

fn is_mig(record: &CudaDevice) -> bool {
    let has_own_uuid =
        matches!((&record.uuid, &record.whole_gpu_uuid), (Some(own), Some(whole)) if own != whole);
    has_own_uuid || record.name.as_ref().is_some_and(|name| name.contains(" MIG "))
}

/// Whether the reply will hold until the machine's identity changes. MIG and MPS can resize a
/// device at any time, and a container may hide the files that would show it.
pub(crate) fn is_stable(reply: &Reply) -> bool {
    let is_shared = |record: &CudaDevice| {
        record.attributes.iter().flatten().any(|pair| *pair == (MPS_ENABLED, 1))
    };
    records(reply).next().is_some()
        && !records(reply).any(|record| is_mig(record) || is_shared(record))
}

fn device(record: &CudaDevice, source: Source) -> Device {
    let mut device = Device {
        ordinal: Some(record.ordinal),
        name: record.name.clone().filter(|name| !name.is_empty()),
        uuid: record.uuid.as_ref().and_then(|hex| format_uuid(hex, is_mig(record))),
        mig: if record.name.is_some() { Some(is_mig(record)) } else { None },
        pci_bus_id: record.pci_bus_id.as_ref().and_then(|id| id.parse().ok()),
        total_memory_bytes: record.total_memory_bytes.and_then(positive),
        peers: record.peers.clone(),
        source,
        ..Device::default()
    };
    device.set_attributes(&record.attributes.iter().flatten().copied().collect());
    device.derive_facts();
    device
}

/// The devices, or why there are none.
pub(crate) fn devices(env: &Env, reply: &Reply, source: Source) -> Result<Vec<Device>> {
    let devices: Vec<_> = records(reply).map(|record| device(record, source)).collect();
    if !devices.is_empty() {
        return Ok(devices);
    }
    Err(match reply.failures().find(|failure| failure.api != Api::Nvml) {
        Some(first) => failure::explain(env, reply, first),
        None => failure::no_devices(env, reply),
    })
}

/// The failures that concern single devices, by ordinal. A lost GPU fails every call in one way,
/// which is reported once.
pub(crate) fn faults(env: &Env, reply: &Reply) -> Vec<(u32, Error)> {
    let mut own: Vec<_> = reply.failures().filter(|failure| failure.api != Api::Nvml).collect();
    own.dedup_by(|next, first| {
        next.status > 0 && (next.device, next.status) == (first.device, first.status)
    });
    own.iter().filter_map(|one| Some((one.device?, failure::explain(env, reply, one)))).collect()
}
