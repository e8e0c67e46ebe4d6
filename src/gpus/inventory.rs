//! Everything that can be known about the machine's GPUs.

use super::{
    Access, Query, Via, catalog, failure,
    live::{self, Listing, Prober},
    select::{self, Selector},
    views::{Sighting, join, nvml, os},
};
use crate::{
    Api, Code, Device, Error, HiddenGpu, Inventory, Source, Version,
    base::{error::Result, text},
    exec::{protocol::Reply, records::Record, run::run},
    host::system::System,
    model::device::id::uuid_digits,
    toolkit::nvcc::Nvcc,
};

/// Which GPUs' free memory is worth a context where NVML cannot tell it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Memory {
    Unwanted,
    OfFirst,
    OfAll,
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// A failure in an optional step becomes a warning, unless the caller has given up.
fn optional(system: &System, step: Result<Reply>, cost: &str) -> Result<Option<Reply>> {
    system.cancel.check()?;
    Ok(step.inspect_err(|error| system.warn(error.to_warning(cost))).ok())
}

fn nvml_faults(system: &System, reply: &Reply) -> Vec<Error> {
    let own = reply.failures().filter(|failure| failure.api == Api::Nvml);
    own.map(|one| failure::explain(&system.env, reply, one)).collect()
}

/// Gathers every view into one reply. They run apart so that NVML cannot take CUDA's down with it.
fn gather(system: &System, access: &Access, prober: &Prober) -> Result<Reply> {
    let ask = |views: &[&str]| run(system, &prober.program, &words(views));
    if system.launcher.is_some() {
        // Two jobs could land on two nodes.
        return ask(&["os", "nvml", "cuda"]);
    }
    let mut reply = match optional(system, ask(&["os", "nvml"]), "going on without NVML")? {
        Some(reply) => reply,
        None => {
            optional(system, ask(&["os"]), "going on without the OS's view")?.unwrap_or_default()
        }
    };
    // Without NVML to correct it, a cached compute mode could be stale.
    let refresh = access.refresh || nvml::sightings(&reply).is_empty();
    reply.records.extend(prober.ask_cuda(system, &words(&["cuda"]), refresh)?.records);
    Ok(reply)
}

fn through_cuda(
    system: &System,
    reply: &Reply,
    source: Source,
) -> Result<(Vec<Device>, Vec<HiddenGpu>)> {
    let sightings: Vec<_> =
        os::sightings(reply).into_iter().chain(nvml::sightings(reply)).collect();
    let variable = reply.driver().and_then(|driver| driver.visible_devices.as_deref());
    let Listing { mut devices, faults } = Listing::of(system, reply, source).map_err(|error| {
        let present = join::hidden(&[], &sightings, variable);
        error.with_evidence(text::join(present, "\n"))
    })?;
    for fault in faults.into_iter().map(|(_, fault)| fault).chain(nvml_faults(system, reply)) {
        system.warn(fault.to_warning("the fields that need it are null"));
    }
    devices.iter_mut().for_each(|device| join::enrich(device, &sightings));
    let hidden = join::hidden(&devices, &sightings, variable);
    Ok((devices, hidden))
}

fn without_cuda(system: &System, reply: &Reply, via: Via) -> Result<(Vec<Device>, Vec<HiddenGpu>)> {
    let faults = nvml_faults(system, reply);
    let sightings = if via == Via::Os { os::sightings(reply) } else { nvml::sightings(reply) };
    if sightings.is_empty() {
        let view = if via == Via::Os { "the PCI bus has" } else { "NVML lists" };
        let none = Error::new(Code::NoDevice, format!("{view} no NVIDIA GPU"));
        return Err(faults.into_iter().next().unwrap_or(none.with_fix("try it without --via")));
    }
    for fault in faults {
        system.warn(fault.to_warning("the fields that need it are null"));
    }
    let (mut devices, mut hidden) = (Vec::new(), Vec::new());
    for Sighting { device, obstacle } in sightings {
        hidden.extend(obstacle.clone().map(|reason| HiddenGpu::new(device.clone(), reason)));
        // A split GPU's figures would be taken for those of something usable.
        if via == Via::Os || obstacle.is_none() {
            devices.push(device);
        }
    }
    if devices.is_empty() {
        return Err(Error::new(Code::NoDevice, "every GPU is in MIG mode, with no instance")
            .with_fix("create an instance with `nvidia-smi mig`"));
    }
    Ok((devices, hidden))
}

/// Reads free memory from a context on each of `devices`.
fn add_context_memory(
    system: &System,
    access: &Access,
    prober: &Prober,
    devices: Vec<&mut Device>,
) -> Result<()> {
    let name = |uuid: Option<&str>, ordinal: Option<u32>| {
        uuid.map_or_else(|| ordinal.unwrap_or_default().to_string(), uuid_digits)
    };
    let names = devices.iter().map(|device| name(device.uuid.as_deref(), device.ordinal));
    let args: Vec<_> = std::iter::once("memory".to_owned()).chain(names).collect();
    let through_driver;
    let prober = if access.via == Via::Runtime {
        through_driver = Prober::for_inventory(system, &access.through(Via::Auto))?;
        &through_driver
    } else {
        prober
    };
    let cost = "free memory is null";
    let Some(reply) = optional(system, run(system, &prober.program, &args), cost)? else {
        return Ok(());
    };
    for fault in reply.failures() {
        system.warn(failure::explain(&system.env, &reply, fault).to_warning(cost));
    }
    for (device, wanted) in devices.into_iter().zip(&args[1..]) {
        device.free_memory_bytes = reply.records.iter().find_map(|record| match record {
            Record::ContextMemory { ordinal, uuid, free_bytes }
                if name(uuid.as_deref(), Some(*ordinal)) == *wanted =>
            {
                u64::try_from(*free_bytes).ok()
            }
            _ => None,
        });
        if device.free_memory_bytes.is_some() && device.source != prober.source {
            device.sources.insert("free_memory_bytes".into(), prober.source);
        }
    }
    Ok(())
}

fn describe_software(reply: &Reply, prober: &Prober, inventory: &mut Inventory) {
    let versions = &mut inventory.versions;
    let trimmed = |text: &Option<String>| text.as_ref().map(|text| text.trim().to_owned());
    for record in &reply.records {
        match record {
            Record::Os { hostname, module_version } => {
                inventory.hostname = trimmed(hostname);
                versions.driver_release = trimmed(module_version);
            }
            Record::Nvml { release, api_version } => {
                versions.driver_release = trimmed(release).or(versions.driver_release.take());
                versions.driver_api = api_version.and_then(Version::from_encoded);
            }
            _ => {}
        }
    }
    if let Some(driver) = reply.driver() {
        versions.driver_library.clone_from(&driver.library);
        versions.driver_api = driver.api_version.and_then(Version::from_encoded);
    }
    versions.nvcc = prober.nvcc.as_ref().map(|nvcc| nvcc.facts.version);
    versions.runtime =
        failure::runtime_version(reply).or_else(|| prober.nvcc.as_ref()?.runtime_version());
    let toolkit = versions.runtime.or(versions.nvcc);
    versions.supported =
        versions.driver_api.zip(toolkit).map(|(driver, kit)| driver.major >= kit.major);
    versions.ptx_supported =
        versions.driver_api.zip(versions.nvcc).map(|(driver, nvcc)| driver >= nvcc.release());
}

/// The machine's own GPUs, and the toolkit that built the probe, if one did.
pub(crate) fn take(
    system: &System,
    access: &Access,
    selector: &Selector,
    memory: Memory,
) -> Result<(Inventory, Option<Nvcc>)> {
    let prober = Prober::for_inventory(system, access)?;
    let uses_cuda = access.via.uses_cuda();
    let (reply, (all, hidden));
    if uses_cuda {
        reply = gather(system, access, &prober)?;
        (all, hidden) = through_cuda(system, &reply, prober.source)?;
    } else {
        reply = run(system, &prober.program, &[prober.source.to_string()])?;
        (all, hidden) = without_cuda(system, &reply, access.via)?;
    }
    let devices = select::matching(system, selector, &all)?.into_iter().cloned().collect();
    let mut inventory = Inventory { devices, hidden, ..Inventory::default() };
    describe_software(&reply, &prober, &mut inventory);

    let wanted = match memory {
        Memory::OfAll if uses_cuda => usize::MAX,
        Memory::OfFirst if uses_cuda => 1,
        _ => 0,
    };
    // A GPU whose arch could not even be read has had its warning.
    let lacking: Vec<_> = inventory
        .devices
        .iter_mut()
        .take(wanted)
        .filter(|d| d.free_memory_bytes.is_none() && d.arch.is_some())
        .collect();
    if !lacking.is_empty() {
        add_context_memory(system, access, &prober, lacking)?;
    }
    Ok((inventory, prober.nvcc))
}

/// The GPUs of the recording that is named, or else the machine's own.
pub(crate) fn devices(system: &System, query: &Query<'_>) -> Result<Inventory> {
    let Some(recording) = &query.recording else {
        return Ok(take(system, query.access, &query.selector, Memory::OfAll)?.0);
    };
    let inventory = recording.inventory(system, &query.selector)?;
    for device in inventory.devices.iter().filter(|device| device.source == Source::Catalog) {
        let caveat = device.total_memory_bytes.map(|_| catalog::memory_caveat(device));
        system.warn_all(catalog::doubt(device).into_iter().chain(caveat));
    }
    Ok(inventory)
}

/// The chosen GPUs with CUDA's static facts alone, which are usually cached.
pub(crate) fn static_devices(
    system: &System,
    access: &Access,
    selector: &Selector,
) -> Result<Vec<Device>> {
    if !access.via.uses_cuda() {
        return Ok(take(system, access, selector, Memory::Unwanted)?.0.devices);
    }
    let (listing, _) =
        live::ask_cuda(system, access, &live::inventory_probe(access.via), &words(&["cuda"]))?;
    listing.readable(system, selector)
}
