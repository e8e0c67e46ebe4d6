//! Asks a GPU for its cluster capacity. Its SMs come in groups of uneven size, which a cluster cannot
//! span and no attribute shows.

use super::{Access, failure, live::Prober};
use crate::{
    Code, Device, Error,
    base::error::Result,
    exec::{records::Record, run::run},
    host::system::System,
    model::device::id::uuid_digits,
};

/// Asks the real GPUs among `devices` that have clusters. A failure costs a warning.
pub(crate) fn add_capacities(
    system: &System,
    access: &Access,
    devices: &mut [Device],
) -> Result<()> {
    let is_wanted = |device: &&mut Device| {
        !device.source.is_recorded() && device.compute_capability.is_some_and(|c| c.major >= 9)
    };
    let devices: Vec<_> = devices.iter_mut().filter(is_wanted).collect();
    if devices.is_empty() {
        return Ok(());
    }
    let name = |uuid: Option<&str>, ordinal: Option<u32>| {
        uuid.map_or_else(
            || ordinal.map_or("none".into(), |ordinal| ordinal.to_string()),
            uuid_digits,
        )
    };
    let names: Vec<_> = devices.iter().map(|gpu| name(gpu.uuid.as_deref(), gpu.ordinal)).collect();
    let asked = Prober::for_driver(system, access, "clusters").and_then(|prober| {
        match devices.iter().any(|gpu| gpu.is_shared()) {
            true => run(system, &prober.program, &names),
            false => prober.ask(system, &names, access.refresh, |_| true),
        }
    });
    system.cancel.check()?;
    let warn = |fault: &Error| system.warn(fault.to_warning("the cluster capacity is unknown"));
    let Ok(reply) = asked.inspect_err(warn) else { return Ok(()) };
    reply.failures().for_each(|fault| warn(&failure::explain(&system.env, &reply, fault)));

    for (device, wanted) in devices.into_iter().zip(names) {
        let rows = reply.records.iter().filter_map(|record| match record {
            Record::Clusters { ordinal, uuid, capacity }
                if name(uuid.as_deref(), Some(*ordinal)) == wanted =>
            {
                Some(capacity.clone())
            }
            _ => None,
        });
        device.cluster_capacities = Some(rows.collect::<Vec<_>>()).filter(|rows| !rows.is_empty());
        if device.cluster_capacities.is_none() && reply.failures().next().is_none() {
            warn(
                &Error::new(
                    Code::NoMatchingDevice,
                    format!("the probe did not find {}", device.label()),
                )
                .with_fix("have the launcher give each job the same GPUs"),
            );
        }
    }
    Ok(())
}
