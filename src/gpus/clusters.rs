//! How many clusters a GPU can hold. Its SMs come in groups of uneven size, which a cluster cannot
//! span and no attribute shows.

use super::{Request, failure, live::Prober};
use crate::{
    Code, Device, Error,
    base::error::Result,
    exec::{records::Record, run::run},
    host::system::System,
    model::device::id::uuid_digits,
};

/// The clusters that are resident at once, for a kernel of which so many blocks fit on an SM.
/// It holds for one card as a whole, with the default scheduling policy and any size allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "full", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ClusterCapacity {
    /// The blocks per SM that this holds for.
    pub blocks_per_sm: u32,
    /// The number of clusters of 1 block, of 2 blocks, and so on up to 16.
    pub clusters: Vec<u32>,
}

crate::base::json::from_object!(ClusterCapacity, or_none { blocks_per_sm, clusters });

impl Device {
    pub(crate) fn cluster_capacity(&self, blocks_per_sm: u32, size: u32) -> Option<u32> {
        let mut rows = self.cluster_capacities.iter().flatten();
        let row = rows.find(|row| row.blocks_per_sm == blocks_per_sm)?;
        row.clusters.get(size.checked_sub(1)? as usize).copied()
    }
}

/// Asks the real GPUs among `devices` that have clusters. A failure costs a warning.
pub(crate) fn add_capacities(
    system: &System,
    request: &Request,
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
    let asked = Prober::for_driver(system, request, "clusters").and_then(|prober| {
        match devices.iter().any(|gpu| gpu.is_shared()) {
            true => run(system, &prober.program, &names),
            false => prober.ask(system, &names, request.refresh, |_| true),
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
