//! Asks a GPU for its cluster capacity. Its SMs come in groups of uneven size, which a cluster cannot
//! span and no attribute shows.

use super::{Access, failure, live::Prober};
use crate::{
    ClusterCapacity, Code, Device, Error,
    base::error::Result,
    exec::{protocol::Reply, records::Record, run::run},
    host::system::System,
    model::device::id::uuid_digits,
};

/// What the probe calls a GPU.
fn probe_name(uuid: Option<&str>, ordinal: Option<u32>) -> String {
    match (uuid, ordinal) {
        (Some(uuid), _) => uuid_digits(uuid),
        (None, Some(ordinal)) => ordinal.to_string(),
        (None, None) => "none".into(),
    }
}

fn ask(system: &System, access: &Access, names: &[String], is_shared: bool) -> Result<Reply> {
    let prober = Prober::for_driver(system, access, "clusters")?;
    // MIG and MPS can resize a device at any time, so its answer is not cached.
    if is_shared {
        run(system, &prober.program, names)
    } else {
        prober.ask(system, names, access.refresh, |_| true)
    }
}

fn capacities_of(reply: &Reply, name: &str) -> Option<Vec<ClusterCapacity>> {
    let mut capacities = Vec::new();
    for record in &reply.records {
        if let Record::Clusters { ordinal, uuid, capacity } = record
            && probe_name(uuid.as_deref(), Some(*ordinal)) == name
        {
            capacities.push(capacity.clone());
        }
    }
    if capacities.is_empty() { None } else { Some(capacities) }
}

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
    let names: Vec<_> =
        devices.iter().map(|gpu| probe_name(gpu.uuid.as_deref(), gpu.ordinal)).collect();
    let asked = ask(system, access, &names, devices.iter().any(|gpu| gpu.is_shared()));
    system.cancel.check()?;

    let warn = |fault: Error| system.warn(fault.to_warning("the cluster capacity is unknown"));
    let reply = match asked {
        Ok(reply) => reply,
        Err(fault) => {
            warn(fault);
            return Ok(());
        }
    };
    for failure in reply.failures() {
        warn(failure::explain(&system.env, &reply, failure));
    }
    for (device, name) in devices.into_iter().zip(names) {
        device.cluster_capacities = capacities_of(&reply, &name);
        if device.cluster_capacities.is_none() && reply.failures().next().is_none() {
            let message = format!("the probe did not find {}", device.label());
            let fix = "have the launcher give each job the same GPUs";
            warn(Error::new(Code::NoMatchingDevice, message).with_fix(fix));
        }
    }
    Ok(())
}
